"""The analysis in figures and words, the same in the SR, the JSON and the pictures."""

from typing import NamedTuple

from coronode.core.analysis import (
    Analysis,
    Arteries,
    Cause,
    Lesion,
    Sizes,
    Source,
    Stretch,
    Supplied,
)
from coronode.core.geometry import Point
from coronode.core.segments import SEGMENTS, Segment

GRADES = {
    0: "minimal",
    25: "mild",
    50: "moderate",
    70: "severe",
}  # CAD-RADS 2.0, by the percentage at which each starts
OBSTRUCTIVE_PERCENT, OCCLUSION_PERCENT = 50, 100

CAUSES = {
    Cause.MOTION: "motion",
    Cause.STEP: "step artefact",
    Cause.BLOOMING: "blooming",
    Cause.NOISE: "noise",
    Cause.TOO_SMALL: "faint lumen",
}
_PLACES = {
    Segment.LM: "left main",
    Segment.P_LAD: "proximal LAD",
    Segment.M_LAD: "mid LAD",
    Segment.D_LAD: "distal LAD",
    Segment.P_CX: "proximal circumflex",
    Segment.LCX: "mid to distal circumflex",
    Segment.P_RCA: "proximal RCA",
    Segment.M_RCA: "mid RCA",
    Segment.D_RCA: "distal RCA",
    Segment.OTHER: "unnamed branch",
}
_MASK_ORIGINS = {
    Supplied.LUMEN: "The lumen mask was supplied, and named automatically.",
    Supplied.LUMEN_AND_NAMES: "The lumen mask and its names were supplied.",
}


class Technique(NamedTuple):
    """Each with its unit, or None where the headers lack it."""

    kilovolts: str | None
    heart_rate: str | None
    slice_thickness: str | None


def as_reported(sizes: Sizes) -> Sizes:
    """Rounded once, here, so that no two outputs differ in the last digit."""
    mean, least = (None if mm is None else round(mm, 2) for mm in (sizes.mean_diameter_mm, sizes.min_diameter_mm))
    return Sizes(round(sizes.length_mm, 1), round(sizes.volume_mm3, 1), mean, least)


def images_used(analysis: Analysis) -> str | None:
    """Leaves out the series description, which is free text and may name the patient."""
    if analysis.source is None:
        return None
    number, phase = analysis.source.series_number, analysis.source.phase
    series = "Unnumbered series" if number is None else f"Series {number}"
    return f"{series}, phase {phase}" if phase else series


def technique_of(source: Source) -> Technique:
    return Technique(
        f"{source.kilovolts:.0f} kV" if source.kilovolts else None,
        f"{source.heart_rate_bpm:.0f} bpm" if source.heart_rate_bpm else None,
        f"{round(source.slice_thickness_mm, 3):g} mm" if source.slice_thickness_mm else None,
    )


def mask_origin(analysis: Analysis) -> str | None:
    return _MASK_ORIGINS[analysis.supplied] if analysis.supplied else None


def image_number(point: Point, analysis: Analysis) -> int | None:
    """As a viewer shows it on the source image."""
    numbers = analysis.source.image_numbers if analysis.source else ()
    return numbers[analysis.arteries.slice_of(point)] if numbers else None


def slice_words(point: Point, analysis: Analysis, last: Point | None = None) -> str:
    """Of a point, or from it to the `last`. Without an image's number, the slice as `report.json` counts it."""
    ends = [point] if last is None else [point, last]
    noun, numbers = "image", [image_number(end, analysis) for end in ends]
    if None in numbers:
        noun, numbers = "slice", [analysis.arteries.slice_of(end) for end in ends]
    return f"{noun} {numbers[0]}" if numbers[0] == numbers[-1] else f"{noun}s {numbers[0]} to {numbers[-1]}"


def segment_words(segment: Segment) -> str:
    return _PLACES.get(segment, SEGMENTS[segment].name)


def place_words(segment: Segment) -> str:
    """As it stands after "in": "the mid LAD", "D1", "an unnamed branch"."""
    article = "an " if segment is Segment.OTHER else "the " if segment in _PLACES else ""
    return article + segment_words(segment)


def length_words(*stretches: Stretch) -> str:
    return f"{max(round(sum(stretch.length_mm for stretch in stretches)), 1)} mm"


def is_occlusion(lesion: Lesion) -> bool:
    return lesion.stenosis_percent == OCCLUSION_PERCENT


def stenosis_range(lesion: Lesion) -> tuple[int, int] | None:
    """None for plaque without narrowing, or where it cannot be graded."""
    percent = lesion.stenosis_percent
    return (lesion.stenosis_range or (percent, percent)) if percent else None


def stenosis_figures(lesion: Lesion) -> str | None:
    """Such as "50-69%"."""
    if not (ends := stenosis_range(lesion)):
        return None
    low, high = ends
    return f"{low}%" if low == high else f"{low}-{high}%"


def is_uncertain(lesion: Lesion) -> bool:
    """Whether its range spans more than two grades, and so says too little to be called by them."""
    low, high = stenosis_range(lesion) or (0, 0)
    return sum(low < start <= high for start in GRADES) > 1


def lesion_words(lesion: Lesion) -> str:
    """Such as "moderate stenosis (50-69%), mixed plaque"."""
    plaque = f"{lesion.plaque} plaque" if lesion.plaque else None
    if lesion.stenosis_percent is None:
        return f"{plaque or 'lesion'}, stenosis not gradable"
    if lesion.stenosis_percent == 0:
        return f"{plaque or 'plaque'} without measurable narrowing"
    if is_occlusion(lesion):
        return ", ".join(filter(None, ["occlusion", plaque]))
    if is_uncertain(lesion):
        return ", ".join(filter(None, [f"possible stenosis of uncertain grade ({stenosis_figures(lesion)})", plaque]))
    ends = stenosis_range(lesion) or ()
    grades = dict.fromkeys(GRADES[max(start for start in GRADES if start <= percent)] for percent in ends)
    kind = "stenosis or occlusion" if OCCLUSION_PERCENT in ends else "stenosis"
    return ", ".join(filter(None, [f"{' to '.join(grades)} {kind} ({stenosis_figures(lesion)})", plaque]))


def lesion_sentence(number: int, lesion: Lesion, analysis: Analysis) -> str:
    words, where = lesion_words(lesion), f"lesion {number}, {slice_words(lesion.point, analysis)}"
    return f"{words.capitalize()}, {length_words(lesion)} long, in {place_words(lesion.segment)} ({where})"


def numbered_lesions(arteries: Arteries) -> dict[int, Lesion]:
    """The tightest first, though one in an unnamed branch follows those of its kind in named segments."""

    def rank(lesion: Lesion) -> tuple[bool, bool, int]:
        return urgency(lesion) >= OBSTRUCTIVE_PERCENT, lesion.segment is not Segment.OTHER, urgency(lesion)

    return dict(enumerate(sorted(arteries.lesions or (), key=rank, reverse=True), start=1))


def urgency(lesion: Lesion) -> int:
    """One that cannot be graded needs as close a look as a moderate one."""
    return OBSTRUCTIVE_PERCENT if lesion.stenosis_percent is None else lesion.stenosis_percent


def segments_with_plaque(arteries: Arteries) -> int:
    return len({lesion.segment for lesion in arteries.lesions or ()} - {Segment.OTHER})
