"""The content items of an SR, a line each."""

from collections.abc import Iterable

from pydicom import Dataset
from pydicom.sr.coding import Code

from coronode.dicom_out.header import code_item, item

CONTAINS = "CONTAINS"
MODIFIES = "HAS CONCEPT MOD"
CONTEXT = "HAS OBS CONTEXT"


def container(name: Code, children: Iterable[Dataset], template: str | None = None) -> Dataset:
    content = _item("CONTAINER", name, CONTAINS, ContinuityOfContent="SEPARATE", ContentSequence=list(children))
    if template:
        content.ContentTemplateSequence = [item(MappingResource="DCMR", TemplateIdentifier=template)]
    return content


def text(name: Code, value: str, relationship: str = CONTAINS) -> Dataset:
    return _item("TEXT", name, relationship, TextValue=value.replace("\n", "\r\n"))


def code(name: Code, value: Code, relationship: str = CONTAINS) -> Dataset:
    return _item("CODE", name, relationship, ConceptCodeSequence=[code_item(value)])


def uid(name: Code, value: str, relationship: str = CONTAINS) -> Dataset:
    return _item("UIDREF", name, relationship, UID=value)


def number(name: Code, value: float, unit: Code) -> Dataset:
    measured = item(NumericValue=str(value), MeasurementUnitsCodeSequence=[code_item(unit)])
    return _item("NUM", name, CONTAINS, MeasuredValueSequence=[measured])


def image(name: Code, reference: Dataset, relationship: str = CONTAINS) -> Dataset:
    return _item("IMAGE", name, relationship, ReferencedSOPSequence=[reference])


def point(name: Code, row: float, column: float, on_image: Dataset) -> Dataset:
    """`row` and `column` are 0 at the first pixel's centre; DICOM counts from its corner."""
    coordinates = [column + 0.5, row + 0.5]
    return _item("SCOORD", name, CONTAINS, GraphicType="POINT", GraphicData=coordinates, ContentSequence=[on_image])


def _item(value_type: str, name: Code, relationship: str, **value: object) -> Dataset:
    return item(RelationshipType=relationship, ValueType=value_type, ConceptNameCodeSequence=[code_item(name)], **value)
