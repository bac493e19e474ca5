"""Orders the stacks that could be analysed, and says why one ranks below another."""

import re
from typing import NamedTuple

from coronode.series.limits import MAX_GAP_IN_HEART_MM
from coronode.series.phases import PhaseKind
from coronode.series.protocol import cardiac_sign
from coronode.series.rules import Rules
from coronode.series.spectral import kev_from_best
from coronode.series.stack import SHORTEST_HEART_SCAN_MM, Stack

THIN_SLICE_MM = 1.0
CARDIAC_PIXEL_MM = 0.55  # a field of view of 28 cm at 512 pixels
LONGEST_HEART_SCAN_MM = 200.0
MIN_SHARE_OF_LONGEST = 0.85
USABLE_KEV_FROM_BEST = 15

UNENHANCED = re.compile(
    r"ca[ _]?sc|calcium|smartscore|non[ _-]?con|unenhanced|nativ|(?<![a-z])(vnc|vue|delay(ed)?|late|venous)(?![a-z])",
    re.I,
)
SHARP_KERNEL = re.compile(r"lung|bone|(?<![a-z])(b[lr]?|i)[5-9]\d|fc(3[01]|5\d|8\d)", re.IGNORECASE)


class Merit(NamedTuple):
    """Less is better, and each field outweighs those after it."""

    site_preference: int
    is_not_axial: bool
    is_unenhanced: bool
    cardiac_sign: int
    is_short: bool
    has_gap: bool
    is_far_in_energy: bool
    is_thick: bool
    is_wide: bool
    is_sharp: bool
    phase_order: tuple[float, ...]
    kev_from_best: float
    is_lossy: bool
    is_derived: bool
    thickness_mm: float
    pixel_mm: float
    fewer_slices: int


REASONS = {
    "site_preference": "the site's rules prefer another series",
    "is_not_axial": "it is not axial",
    "is_unenhanced": "it is described as a scan without arterial contrast",
    "cardiac_sign": "it shows less sign of ECG gating",
    "is_short": "it covers less of the heart",
    "has_gap": "slices are missing from it",
    "is_far_in_energy": "another energy shows contrast better",
    "is_thick": "its slices are thicker",
    "is_wide": "its field of view is wider",
    "is_sharp": "it has a lung or bone kernel",
    "phase_order": "another cardiac phase is preferred",
    "kev_from_best": "another energy shows contrast better",
    "is_lossy": "it was compressed with loss",
    "is_derived": "it is derived from other images",
    "thickness_mm": "its slices are thicker",
    "pixel_mm": "its pixels are larger",
    "fewer_slices": "it has fewer slices",
}


def in_order(stacks: list[Stack], rules: Rules) -> dict[Stack, str]:
    """Best first, each with the reason that it is not the best."""
    longest_mm = max((s.length_mm for s in stacks if s.is_axial and s.length_mm <= LONGEST_HEART_SCAN_MM), default=0)
    needed_mm = max(SHORTEST_HEART_SCAN_MM, MIN_SHARE_OF_LONGEST * longest_mm)
    newest_first = sorted(stacks, key=_recency, reverse=True)
    merits = {stack: _merit(stack, needed_mm, rules) for stack in newest_first}
    if rules.preferred_phase_percent is None:
        merits = _with_best_systole_second(merits)
    ordered = sorted(merits, key=merits.__getitem__)
    return {stack: _reason(merits[stack], merits[ordered[0]]) for stack in ordered}


def _recency(stack: Stack) -> tuple[str, str, int]:
    """A scan is repeated when the first went wrong."""
    attributes = stack.attributes
    return attributes.text("StudyDate"), attributes.text("StudyTime"), attributes.integer("SeriesNumber")


def _merit(stack: Stack, needed_mm: float, rules: Rules) -> Merit:
    description = stack.attributes.text("SeriesDescription")
    wanted = [piece.casefold() in description.casefold() for piece in rules.prefer_descriptions]
    pixel_mm = max(stack.middle.pixel_spacing)
    kev = kev_from_best(stack.attributes)
    return Merit(
        site_preference=[*wanted, True].index(True),
        is_not_axial=not stack.is_axial,
        is_unenhanced=bool(UNENHANCED.search(description)),
        cardiac_sign=cardiac_sign(stack.attributes, rules),
        is_short=stack.length_mm < needed_mm,
        has_gap=bool(stack.steps_mm.max() > MAX_GAP_IN_HEART_MM),
        is_far_in_energy=kev > USABLE_KEV_FROM_BEST,
        is_thick=round(stack.thickness_mm, 2) > THIN_SLICE_MM,
        is_wide=pixel_mm > CARDIAC_PIXEL_MM,
        is_sharp=bool(SHARP_KERNEL.search(stack.attributes.text("ConvolutionKernel"))),
        phase_order=_phase_order(stack, rules),
        kev_from_best=kev,
        is_lossy=stack.middle.is_lossy,
        is_derived=stack.middle.image_type.startswith("DERIVED"),
        thickness_mm=round(stack.thickness_mm, 2),
        pixel_mm=round(pixel_mm, 2),
        fewer_slices=-len(stack.frames),
    )


def _phase_order(stack: Stack, rules: Rules) -> tuple[float, ...]:
    phase, wanted = stack.phase, rules.preferred_phase_percent
    if wanted is not None:
        return (100 if phase.percent is None else abs(phase.percent - wanted),)
    return phase.window, phase.distance_from_best


def _with_best_systole_second(merits: dict[Stack, Merit]) -> dict[Stack, Merit]:
    """Motion that spoils 75% spoils 70% too, so the best of each still window goes before the second of any."""
    seen = set()
    reordered = {}
    for stack in sorted(merits, key=merits.__getitem__):
        merit = merits[stack]
        kind = merit[: Merit._fields.index("phase_order")], stack.phase.window
        is_first = stack.phase.window in (PhaseKind.DIASTOLE, PhaseKind.SYSTOLE) and kind not in seen
        seen.add(kind)
        reordered[stack] = merit._replace(phase_order=(*(() if is_first else (PhaseKind.UNKNOWN,)), *merit.phase_order))
    return reordered


def _reason(merit: Merit, best: Merit) -> str:
    for field, own, others in zip(Merit._fields, merit, best, strict=True):
        if field == "phase_order":
            own, others = merit.phase_order[-2:], best.phase_order[-2:]
        if own != others:
            return REASONS[field]
    return "an equal series was taken"
