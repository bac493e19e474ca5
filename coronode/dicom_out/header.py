"""What all our objects share: the source's patient and study, a series of their own, and the software's identity."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from pydicom import DataElement, Dataset, FileMetaDataset
from pydicom.config import IGNORE
from pydicom.sr.coding import Code
from pydicom.uid import UID, ExplicitVRLittleEndian
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, VR

from coronode import __version__
from coronode.dicom_out.identity import Identity, stable_uid
from coronode.series.scan import Slice

SOFTWARE_NAME = "Coronode"
DEVICE_UID = stable_uid("device")
FIRST_SERIES_NUMBER = 9000  # after the scanner's own series in a viewer's list
SERIES_NUMBERS_PER_REVISION = 10

_REQUIRED = (
    "PatientName PatientID PatientBirthDate PatientSex "
    "StudyDate StudyTime StudyID AccessionNumber ReferringPhysicianName"
)
_OPTIONAL = (
    "IssuerOfPatientID IssuerOfPatientIDQualifiersSequence IssuerOfAccessionNumberSequence StudyDescription "
    "PatientIdentityRemoved DeidentificationMethod DeidentificationMethodCodeSequence"
)
_DATE = r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
# Scanners and anonymisers put placeholders in these, for which a strict archive would refuse the result.
_VALID = {"PatientSex": "[MFO]", "PatientBirthDate": _DATE, "StudyDate": _DATE, "StudyTime": r"(\d\d){1,3}(\.\d{1,6})?"}


class Series(NamedTuple):
    """One kind of result."""

    name: str  # sets its UIDs
    number: int
    modality: str
    description: str


def item(**attributes: Any) -> Dataset:
    """A dataset from DICOM keywords."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def code_item(code: Code) -> Dataset:
    return item(CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning)


def source_uid(source: Dataset, keyword: str) -> str:
    """Some anonymisers remove UIDs that a result cannot do without."""
    return str(source.get(keyword) or stable_uid(source.SOPInstanceUID, keyword))


def instance_reference(instance: Dataset) -> Dataset:
    return item(ReferencedSOPClassUID=instance.SOPClassUID, ReferencedSOPInstanceUID=instance.SOPInstanceUID)


def slice_reference(source: Slice) -> Dataset:
    reference = instance_reference(source.header)
    if source.frame is not None:
        reference.ReferencedFrameNumber = source.frame
    return reference


def instance_references(slices: tuple[Slice, ...]) -> list[Dataset]:
    """Each object once, though an Enhanced CT holds many slices."""
    return [instance_reference(header) for header in {s.header.SOPInstanceUID: s.header for s in slices}.values()]


def uids_of(identity: Identity, series: Series, instance_number: int = 1) -> tuple[str, str]:
    """The UIDs of the series and of the instance."""
    return identity.uid(series.name), identity.uid(series.name, str(instance_number))


def new_instance(
    sop_class: UID, series: Series, source: Dataset, identity: Identity, model: str | None, instance_number: int = 1
) -> Dataset:
    """An object in the study of `source`, yet without content."""
    now = datetime.now()
    date, time = now.strftime("%Y%m%d"), now.strftime("%H%M%S")
    series_uid, instance_uid = uids_of(identity, series, instance_number)
    revision = f" (revision {identity.revision})" if identity.revision > 1 else ""
    instance = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=instance_uid,
        InstanceNumber=instance_number,
        SeriesInstanceUID=series_uid,
        SeriesNumber=FIRST_SERIES_NUMBER + SERIES_NUMBERS_PER_REVISION * (identity.revision - 1) + series.number,
        SeriesDescription=f"{SOFTWARE_NAME} {series.description}{revision}",
        Modality=series.modality,
        ContentDate=date,
        ContentTime=time,
        ContributingEquipmentSequence=[_algorithm(model)],
    )
    instance.update(_equipment(model))
    instance.update(_patient_and_study(source))
    declare_character_set(instance)
    instance.file_meta = FileMetaDataset(
        item(
            MediaStorageSOPClassUID=sop_class,
            MediaStorageSOPInstanceUID=instance_uid,
            TransferSyntaxUID=ExplicitVRLittleEndian,
        )
    )
    return instance


def declare_character_set(instance: Dataset) -> None:
    """Latin-1 where it is enough, since older archives and interface engines read no UTF-8."""
    text = "".join(str(element.value) for element in instance.iterall() if element.VR in CUSTOMIZABLE_CHARSET_VR)
    instance.SpecificCharacterSet = "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"


def _equipment(model: str | None) -> Dataset:
    return item(
        Manufacturer=SOFTWARE_NAME,
        ManufacturerModelName=SOFTWARE_NAME,
        DeviceSerialNumber="0",
        SoftwareVersions=[__version__, model[:64].replace("\\", "/")] if model else __version__,
    )


def _algorithm(model: str | None) -> Dataset:
    algorithm = _equipment(model)
    algorithm.DeviceUID = DEVICE_UID
    algorithm.PurposeOfReferenceCodeSequence = [code_item(Code("109102", "DCM", "Processing Equipment"))]
    return algorithm


def _patient_and_study(source: Dataset) -> Dataset:
    copy = item(**dict.fromkeys(_REQUIRED.split()))
    for keyword in f"{_REQUIRED} {_OPTIONAL}".split():
        if source.get(keyword) and re.fullmatch(_VALID.get(keyword, "(?s).*"), str(source.get(keyword))):
            copy.add(_decoded(source[keyword]))
    copy.StudyInstanceUID = source_uid(source, "StudyInstanceUID")
    if copy.get("PatientIdentityRemoved") == "YES" and "DeidentificationMethodCodeSequence" not in copy:
        copy.setdefault("DeidentificationMethod", "As for the source images")
    return copy


def _decoded(element: DataElement) -> DataElement:
    """Free of the source's character set, and otherwise as it came: archives match on these values."""
    value = element.value
    if element.VR == VR.SQ:
        value = [Dataset({child.tag: _decoded(child) for child in entry}) for entry in value]
    elif element.VR == VR.PN and element.VM == 1:
        value = str(value)
    return DataElement(element.tag, element.VR, value, validation_mode=IGNORE)
