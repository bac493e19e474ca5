"""What the headers say of the examination: whether it is cardiac, and how old the patient is."""

import re
from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum

from coronode.series.attributes import Attributes
from coronode.series.phases import SIEMENS_OPTION
from coronode.series.rules import Rules

DESCRIPTIONS = ("StudyDescription", "RequestedProcedureDescription", "ProtocolName", "SeriesDescription")

# "Coronal" and its abbreviation "cor" name a plane, so these are whole words or unmistakable stems.
CARDIAC = re.compile(
    r"coronar|koronar|coronair|coroscan|[ck]ardia[ck]|cardiaq|[ck]ardio(?!thora)|corcta|coradseq|ca[ _]?scor"
    r"|calcium[ _]?scor|(?<![a-z])(ccta|ctca|heart|herz|coeur|cœur|cuore|coraz[oó]n)(?![a-z])"
    r"|心臓|心脏|冠動脈|冠脉|冠状动脉",
    re.IGNORECASE,
)
GATING = re.compile(r"(?<![a-z])(gated|gating|ecg|ekg|best ?diast|best ?syst|snapshot)", re.IGNORECASE)
DENIED = re.compile(r"(?<![a-z])(non?|not|un|without|w/o)[ _-]?((ecg|ekg)[ _-]?)?(gat(ed|ing)|ecg|ekg|cardiac)", re.I)
AGE = re.compile(r"(\d+)\s*([DWMY]?)")
YEARS_PER = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1, "": 1}


class CardiacSign(IntEnum):
    """Strongest first."""

    GATED = 0
    PROTOCOL = 1
    NONE = 2


def cardiac_sign(attributes: Attributes, rules: Rules) -> CardiacSign:
    if _is_gated(attributes):
        return CardiacSign.GATED
    text = DENIED.sub("", " | ".join(map(attributes.text, (*DESCRIPTIONS, "BodyPartExamined", "ScanOptions"))))
    if CARDIAC.search(text) or GATING.search(text) or is_described(attributes, rules.cardiac_descriptions):
        return CardiacSign.PROTOCOL
    return CardiacSign.NONE


def is_described(attributes: Attributes, pieces: Iterable[str]) -> bool:
    text = "\n".join(map(attributes.text, DESCRIPTIONS)).casefold()
    return any(piece.casefold() in text for piece in pieces)


def age_years(attributes: Attributes) -> float | None:
    """None unless it is known. An age of zero, or a birth on the day of the scan, is what anonymizers write."""
    if (age := AGE.fullmatch(attributes.text("PatientAge").upper())) and int(age[1]):
        return int(age[1]) * YEARS_PER[age[2]]
    try:
        born, scanned = (
            datetime.strptime(attributes.text(date), "%Y%m%d") for date in ("PatientBirthDate", "StudyDate")
        )
    except ValueError:
        return None
    if born >= scanned:
        return None
    return scanned.year - born.year - ((scanned.month, scanned.day) < (born.month, born.day))


def _is_gated(attributes: Attributes) -> bool:
    own_words = " | ".join(map(attributes.text, ("ScanOptions", "SeriesDescription")))
    return bool(
        attributes.number("NominalPercentageOfCardiacPhase")  # Some write 0 on every scan.
        or attributes.number("HeartRate")
        or attributes.number("NominalCardiacTriggerDelayTime")
        or attributes.text("CardiacSynchronizationTechnique") not in ("", "NONE")
        or SIEMENS_OPTION.search(own_words)
        or GATING.search(DENIED.sub("", own_words))
        or re.search(r"\d ?bpm", attributes.text("ImageComments"), re.IGNORECASE)
    )
