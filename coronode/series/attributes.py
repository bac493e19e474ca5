"""Tolerant reading of DICOM attributes: a missing or malformed value is simply absent."""

from functools import cache
from math import isfinite

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

ASCII_VRS = frozenset({"AS", "CS", "DA", "DS", "IS", "TM", "UI"})


class Attributes:
    """Looks in each dataset in turn, as a frame's own values go before those that its object shares."""

    def __init__(self, *datasets: Dataset) -> None:
        self.datasets = datasets

    def text(self, keyword: str) -> str:
        """Several values are joined by backslashes, as they are stored."""
        for dataset in self.datasets:
            if text := _text(dataset, keyword):
                return text
        return ""

    def numbers(self, keyword: str) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, self.text(keyword).replace(",", ".").split("\\")))
        except ValueError:
            return ()
        return numbers if all(map(isfinite, numbers)) else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def integer(self, keyword: str, default: int = 0) -> int:
        number = self.number(keyword)
        return default if number is None else int(number)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """The items of a sequence."""
    tag, _ = _definition(keyword)
    return list(dataset[tag].value or ()) if tag in dataset else []


def _text(dataset: Dataset, keyword: str) -> str:
    tag, is_ascii = _definition(keyword)
    element = dataset.get_item(tag)
    if element is None:
        return ""
    if is_ascii and isinstance(element.value, bytes):  # ten times quicker than pydicom's conversion
        return element.value.decode("ascii", "replace").strip("\0 ")
    try:
        value = dataset[tag].value
    except Exception:  # pydicom has no one error for a malformed value
        return ""
    values = value if isinstance(value, MultiValue | list) else [value]
    return "\\".join(str(each) for each in values if each is not None).strip()


@cache
def _definition(keyword: str) -> tuple[BaseTag, bool]:
    return Tag(keyword), dictionary_VR(keyword) in ASCII_VRS
