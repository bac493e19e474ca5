-- Sends each CT series to Coronode once it has stopped growing. Coronode chooses among them.
function OnStableSeries(seriesId, tags, metadata)
  if tags['Modality'] == 'CT' then
    RestApiPost('/modalities/coronode/store', DumpJson({Resources = {seriesId}, Synchronous = false}))
  end
end
