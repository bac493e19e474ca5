"""Compressed images are decoded while their study still arrives."""

from pydicom import dcmread
from pydicom.uid import CTImageStorage, RLELossless
from pynetdicom import AE

from tests import peers
from tests.node.harness import running, source_uids, uids


def test_the_worker_decodes_before_its_job_and_the_result_is_whole(tmp_path, pacs, case):
    images = case.datasets()
    for image in images:
        image.compress(RLELossless, generate_instance_uid=False)
    paths = case.write(images)
    sender = AE("PACS")
    sender.add_requested_context(CTImageStorage, RLELossless)
    with running(tmp_path, destinations=[{"address": pacs.address}]) as node:
        association = sender.associate(peers.LOOPBACK, node.port, ae_title="CORONODE")

        def is_decoding():
            """One image is no scan, so no job decodes it."""
            assert association.send_c_store(dcmread(paths[0])).Status == 0
            return node.decoder_pids()

        peers.wait_for(is_decoding, "a decoder")
        for path in paths:
            association.send_c_store(dcmread(path))
        association.release()
        peers.wait_for(lambda: case.received(pacs, "SEG"), "the SEG")
        peers.wait_for(lambda: not node.decoder_pids(), "the decoders to end")
    (seg,) = case.received(pacs, "SEG")
    assert source_uids(seg) == uids(paths)
