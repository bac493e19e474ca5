"""The cardiac phase of an image, however its scanner marks it."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

from coronode.series.attributes import Attributes, Private

# The heart is stillest in mid-diastole and, at high rates, at the end of systole.
DIASTOLE_PERCENT, BEST_DIASTOLE_PERCENT = (60, 85), 75
SYSTOLE_PERCENT, BEST_SYSTOLE_PERCENT = (28, 52), 40
TYPICAL_BEAT_MS = 900  # only to rank phases that are given as a delay

SIEMENS_OPTION = re.compile(r"\bTP(\d{1,3})PC")
CANON = ("TOSHIBA_MEC_CT3", "CANON_MEC_CT3")
CANON_PERCENT, CANON_DELAY_MS = Private(CANON, 0x7005, 0x04), Private(CANON, 0x7005, 0x05)
GE_PERCENT = Private(("GEMS_HELIOS_01",), 0x0045, 0x33)
PHILIPS_DELAY = Private(("ELSCINT1",), 0x01F1, 0x41)  # in percent, unless it says "ms"
VENDOR_VALUE = re.compile(r"([-+]?\d+(?:\.\d*)?)\s*(%|ms(?:ec)?)?", re.IGNORECASE)

DECIMAL_COMMA = re.compile(r"(?<![\d.])(\d{1,2}),(?=\d\s*%)")
NOT_A_PHASE = re.compile(
    r"(?<![a-z\d.,])(\d\d|[05])\s*%?\s*(-|\u2013|to)\s*\d+\s*%"  # a range: "0-90%", but not "0.625 - 75%"
    r"|(asir[- ]?v?|dose|blend|(?<![a-z])(ar|av|ss|ir))\s*\d+\s*%"  # the strength of an iterative reconstruction
    r"|\d+\s*%\s*asir(?![- ]?v?\s*\d)",
    re.IGNORECASE,
)
PERCENT = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?)\s*%")
DELAY = re.compile(r"(?<![\d.])(-?\d{2,4})\s*ms(?![a-z])", re.IGNORECASE)
NAMED = re.compile(r"(best)?[ _]?(diast|syst(?!em))", re.IGNORECASE)


class PhaseKind(IntEnum):
    """In order of preference."""

    DIASTOLE = 0
    SYSTOLE = 1
    UNKNOWN = 2
    MOVING = 3


@dataclass(frozen=True)
class Phase:
    label: str | None = None
    percent: float | None = None  # of the beat
    window: PhaseKind = PhaseKind.UNKNOWN
    is_scanners_best: bool = False
    varies_by_beat: bool = False  # measured for this image, not set for the reconstruction

    @property
    def distance_from_best(self) -> float:
        if self.is_scanners_best:
            return -1
        best = BEST_SYSTOLE_PERCENT if self.window is PhaseKind.SYSTOLE else BEST_DIASTOLE_PERCENT
        return 0 if self.percent is None else abs(self.percent - best)


def phase_of(attributes: Attributes) -> Phase:
    texts = [_phase_words(attributes.text(keyword)) for keyword in ("ImageComments", "SeriesDescription")]
    phase = _timing(attributes, " | ".join(texts))
    if named := NAMED.search(texts[1]):
        window = PhaseKind.DIASTOLE if named[2].lower() == "diast" else PhaseKind.SYSTOLE
        return replace(phase, label=phase.label or window.name.lower(), window=window, is_scanners_best=bool(named[1]))
    return replace(phase, window=_window(phase.percent))


def _phase_words(text: str) -> str:
    return NOT_A_PHASE.sub("", DECIMAL_COMMA.sub(r"\1.", text))


def _timing(attributes: Attributes, text: str) -> Phase:
    vendor_percent, vendor_ms = _vendor_timing(attributes)
    percent = _first(
        attributes.number("NominalPercentageOfCardiacPhase"),
        _find(SIEMENS_OPTION, attributes.text("ScanOptions")),
        vendor_percent or None,  # 0 where there was no gating
        _find(PERCENT, text),
    )
    if percent is not None:
        return Phase(f"{round(percent, 1):g}%", percent)
    nominal_ms = _first(attributes.number("NominalCardiacTriggerDelayTime"), vendor_ms or None, _find(DELAY, text))
    delay_ms = _first(nominal_ms, attributes.number("TriggerTime") or None)  # 0 where there was no trigger
    if delay_ms is None:
        return Phase()
    percent = 100 * (delay_ms / TYPICAL_BEAT_MS + (delay_ms < 0))  # A negative delay counts back from the next beat.
    return Phase(f"{delay_ms:.0f} ms", percent, varies_by_beat=nominal_ms is None)


def _vendor_timing(attributes: Attributes) -> tuple[float | None, float | None]:
    """In percent, and in milliseconds."""
    values: dict[bool, float] = {}
    for name in (CANON_PERCENT, GE_PERCENT, PHILIPS_DELAY, CANON_DELAY_MS):
        if match := VENDOR_VALUE.fullmatch(attributes.text(name).replace(",", ".")):
            value, unit = float(match[1]), match[2]
            is_percent = unit == "%" if unit else name is not CANON_DELAY_MS and 0 <= value <= 100
            values.setdefault(is_percent, value)
    return values.get(True), values.get(False)


def _window(percent: float | None) -> PhaseKind:
    if percent is None:
        return PhaseKind.UNKNOWN
    if DIASTOLE_PERCENT[0] <= percent <= DIASTOLE_PERCENT[1]:
        return PhaseKind.DIASTOLE
    return PhaseKind.SYSTOLE if SYSTOLE_PERCENT[0] <= percent <= SYSTOLE_PERCENT[1] else PhaseKind.MOVING


def _find(pattern: re.Pattern[str], text: str) -> float | None:
    return float(match[1]) if (match := pattern.search(text)) else None


def _first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)
