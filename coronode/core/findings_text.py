"""The coronary section of a CCTA report.

It says what was marked and what could not be read. It never calls a vessel free of disease, and never makes disease of
what the software lost.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeVar

from coronode.core.analysis import (
    DISCLAIMER,
    Analysis,
    Arteries,
    Cause,
    Centerline,
    Concern,
    Ending,
    Lesion,
    Side,
    Sinus,
    Status,
    Stretch,
    Unreadable,
)
from coronode.core.curves import arc_lengths
from coronode.core.segments import SEGMENTS, Segment
from coronode.core.wording import (
    CAUSES,
    OBSTRUCTIVE_PERCENT,
    images_used,
    is_occlusion,
    is_uncertain,
    length_words,
    lesion_sentence,
    mask_origin,
    numbered_lesions,
    place_words,
    segment_words,
    segments_with_plaque,
    slice_words,
    stenosis_figures,
    stenosis_range,
    technique_of,
)

AT_THE_END_MM = 3  # An occlusion this near to a blunt end is that end.
MOST_STRETCHES_LISTED = 2  # of one vessel

# Each paragraph's heading, and its vessels: first the main one, then its branches.
_PARAGRAPHS = {
    "Left main": ("LM",),
    "LAD": ("LAD", "D1", "D2"),
    "Ramus intermedius": ("RI",),
    "Circumflex": ("Cx", "OM1", "OM2", "L-PLB", "L-PDA"),
    "RCA": ("RCA", "R-PDA", "R-PLB"),
}
_ORIGIN_CONCERNS = (Concern.OSTIUM_NOT_FOUND, Concern.UNUSUAL_ORIGIN)
_VESSEL_CONCERNS = (Concern.VESSEL_ENDS_EARLY, Concern.NOT_ASSESSABLE, Concern.STENT, Concern.MOTION)

_Stretch = TypeVar("_Stretch", bound=Stretch)


class Paragraph(NamedTuple):
    heading: str
    text: str
    needs_a_look: bool = False


def findings_text(analysis: Analysis) -> str:
    return "\n".join([*(f"{heading}: {text}" for heading, text, _ in paragraphs(analysis)), DISCLAIMER])


def paragraphs(analysis: Analysis) -> list[Paragraph]:
    arteries = analysis.arteries
    every = [
        Paragraph("Summary (automatic, to be confirmed)", _summary(analysis), bool(arteries.lesions)),
        Paragraph("Technique", _sentences([_technique(analysis), mask_origin(analysis)])),
        _image_quality(analysis),
        _origins(analysis),
        Paragraph("Dominance", _sentences([arteries.dominance])),
        *(_vessel_paragraph(heading, analysis) for heading in _PARAGRAPHS),
        Paragraph("Other branches", _sentences(_marks(None, analysis)), True),
        Paragraph("Grafts", _sentences(_notes(analysis, [Concern.GRAFT])), True),
        Paragraph("Also", _sentences(_notes(analysis, _concerns_without_records(arteries) - {Concern.MOTION})), True),
    ]
    return [paragraph for paragraph in every if paragraph.text]


def _summary(analysis: Analysis) -> str:
    arteries = analysis.arteries
    if not arteries.centerlines:
        return "No coronary artery could be followed."
    if arteries.lesions is None:
        return "Stenosis and plaque were not assessed."
    lesions = numbered_lesions(arteries).values()
    graded = [lesion for lesion in lesions if lesion.stenosis_percent and not is_uncertain(lesion)]
    blunt = [
        place_words(Segment(line.segments[-1])) for line in arteries.centerlines if _may_be_occluded(line, arteries)
    ]
    ungraded = dict.fromkeys(place_words(x.segment) for x in lesions if x.stenosis_percent is None or is_uncertain(x))
    count = segments_with_plaque(arteries)
    is_incomplete = any(
        f.status is Status.PARTLY_ASSESSABLE or _is_missed(f.segment, f.status) for f in arteries.findings
    )
    is_incomplete |= any(map(_is_cut_short, arteries.centerlines))
    return _sentences(
        [
            graded and _tightest(graded),
            blunt and f"Possible occlusion of {_and(blunt)}",
            ungraded and f"Possible stenosis of uncertain grade in {_and(list(ungraded))}",
            count and f"Plaque in {count} segment{'s' * (count > 1)}",
            not (arteries.lesions or blunt) and "No lesion marked, which does not exclude disease",
            not (graded or ungraded or count) and arteries.lesions and "Plaque in an unnamed branch",
            is_incomplete and "Not every segment could be read",
        ]
    )


def _is_missed(segment: Segment, status: Status) -> bool:
    """Not visualized, though every heart has it or its like. A side branch may simply not be there."""
    return status is Status.NOT_VISUALIZED and (SEGMENTS[segment].is_main or segment is Segment.R_PDA)


def _tightest(graded: Sequence[Lesion]) -> str:
    """The tightest stenosis, and every other that may be obstructive or lies in the left main."""
    first, *others = graded
    named = [first, *(each for each in others if _may_be_obstructive(each) or each.segment is Segment.LM)]
    phrases = dict.fromkeys(
        ("occlusion" if is_occlusion(each) else f"{stenosis_figures(each)} stenosis")
        + f" of {place_words(each.segment)}"
        for each in named
    )
    places, more = ", ".join(phrases), len(graded) - len(phrases)
    return f"{places}, and {more} other {'stenoses' if more > 1 else 'stenosis'}" if more else places


def _may_be_obstructive(lesion: Lesion) -> bool:
    return max(stenosis_range(lesion) or [0]) >= OBSTRUCTIVE_PERCENT


def _technique(analysis: Analysis) -> str | None:
    if analysis.source is None:
        return None
    kilovolts, heart_rate, thickness = technique_of(analysis.source)
    parts = [
        images_used(analysis),
        kilovolts,
        heart_rate and f"heart rate {heart_rate}",
        thickness and f"{thickness} slices",
    ]
    return ", ".join(filter(None, parts))


def _image_quality(analysis: Analysis) -> Paragraph:
    arteries = analysis.arteries
    present = {stretch.cause for stretch in _unreadable(arteries)}
    causes = [words for cause, words in CAUSES.items() if cause in present]
    notes = _notes(analysis, set(Concern) - {*_ORIGIN_CONCERNS, *_VESSEL_CONCERNS, Concern.GRAFT})
    if Concern.MOTION in _concerns_without_records(arteries):
        notes += _notes(analysis, [Concern.MOTION])
    if causes or notes:
        limit = causes and f"Limited by {_and(causes)} over {length_words(*_unreadable(arteries))} of the arteries"
        return Paragraph("Image quality", _sentences([limit, *notes]), True)
    was_judged = arteries.lesions is not None and arteries.centerlines
    return Paragraph("Image quality", "No limitation detected." if was_judged else "")


def _origins(analysis: Analysis) -> Paragraph:
    notes = _notes(analysis, _ORIGIN_CONCERNS)
    ostia = sorted(dict.fromkeys((ostium.side, ostium.sinus) for ostium in analysis.arteries.ostia))
    has_note = bool(_notes(analysis, [Concern.UNUSUAL_ORIGIN]))  # which names the vessel and its sinus
    known = [(side, sinus) for side, sinus in ostia if sinus is not Sinus.UNDETERMINED]
    usual = [
        f"{side} coronary artery from the {sinus} sinus"
        for side, sinus in known
        if sinus == Sinus(side) or not has_note
    ]
    if ostia == [(Side.LEFT, Sinus.LEFT), (Side.RIGHT, Sinus.RIGHT)] and not notes:
        usual = ["Usual, from the left and right sinuses"]
    unsure = [side for side in Side if (side, Sinus.UNDETERMINED) in ostia]
    undetermined = unsure and f"Sinus undetermined on the {_and(unsure)}"
    return Paragraph("Origins", _sentences([", ".join(usual), undetermined, *notes]), bool(notes))


def _vessel_paragraph(heading: str, analysis: Analysis) -> Paragraph:
    arteries, vessels = analysis.arteries, _PARAGRAPHS[heading]
    statuses = {
        f.segment: f.status for name in vessels for f in arteries.findings if SEGMENTS[f.segment].vessel == name
    }
    trunk = {segment: status for segment, status in statuses.items() if SEGMENTS[segment].vessel == vessels[0]}
    marks = list(_marks(heading, analysis))
    if not marks and set(statuses.values()) <= {Status.NOT_VISUALIZED, Status.NOT_IDENTIFIED}:
        if vessels == ("RI",):  # Most hearts have none.
            return Paragraph(heading, "")
        is_missed = Status.NOT_VISUALIZED in trunk.values()
        return Paragraph(
            heading, "Not visualized: read it on the source images." if is_missed else "Not identified.", is_missed
        )

    def listed(title: str, segments: Iterable[Segment]) -> str | None:
        names = [segment_words(segment) for segment in segments]
        return f"{_and(names)} {title}" if names else None

    def having(*wanted: Status) -> list[Segment]:
        return [segment for segment, status in statuses.items() if status in wanted]

    explained = {stretch.segment for stretch in (*arteries.unreadable, *arteries.stents, *(arteries.lesions or ()))}
    lines = [line for name in vessels for line in arteries.centerlines if line.vessel == name]
    endings = {Segment(line.segments[-1]): _ending(line, analysis) for line in lines}
    ended = [segment for segment in endings if endings[segment]]
    unseen = listed("not visualized", having(Status.NOT_VISUALIZED))
    is_missed = any(_is_missed(*each) for each in statuses.items())
    limits = [
        listed("only partly assessable", (s for s in having(Status.PARTLY_ASSESSABLE) if s not in explained)),
        *endings.values(),
        is_missed and unseen,
    ]
    is_limited = bool(marks) or any(limits)
    branches = [segment for segment in having(Status.SEEN) if segment not in {*trunk, *explained, *ended}]
    has_lesion = any(_heading_of(lesion, arteries) == heading for lesion in arteries.lesions or ())
    if arteries.lesions is None:
        verdict = None if is_limited else "Seen"
    else:
        verdict = "Otherwise no lesion marked" if is_limited else "No lesion marked"
    parts = [
        *marks,
        *limits,
        not has_lesion and verdict,
        listed("seen", branches),
        listed("of uncertain name", having(Status.UNCERTAIN_NAME)),
        not is_missed and unseen,
        listed("not identified", having(Status.NOT_IDENTIFIED)),
    ]
    return Paragraph(heading, _sentences(parts), is_limited)


def _marks(heading: str | None, analysis: Analysis) -> Iterator[str]:
    """A paragraph's lesions, stents and unreadable stretches, in that order, each from proximal to distal."""
    arteries = analysis.arteries
    numbers = {lesion: number for number, lesion in numbered_lesions(arteries).items()}

    def own(stretches: Iterable[_Stretch]) -> list[_Stretch]:
        within = (stretch for stretch in stretches if _heading_of(stretch, arteries) == heading)
        return sorted(within, key=lambda each: (not SEGMENTS[each.segment].is_main, each.segment, each.start_mm))

    def where(stretch: Stretch) -> str:
        return slice_words(stretch.point, analysis)

    yield from (lesion_sentence(numbers[lesion], lesion, analysis) for lesion in own(numbers))
    for stent in own(arteries.stents):
        yield f"Stent in {place_words(stent.segment)} ({where(stent)})"
    if extents := [
        extent
        for _, stretches in groupby(own(_unreadable(arteries)), lambda each: SEGMENTS[each.segment].vessel)
        for extent in _extents(list(stretches), analysis)
    ]:
        yield f"Not assessable: {', '.join(extents)}"


def _extents(stretches: list[Unreadable], analysis: Analysis) -> Iterator[str]:
    """Of one vessel. Many stretches are summed up, since the coded items list each."""
    for parts in [stretches] if len(stretches) > MOST_STRETCHES_LISTED else ([each] for each in stretches):
        first, *others = dict.fromkeys(each.segment for each in parts)
        places = f"the {segment_words(first).split()[-1]}" if others else place_words(first)  # the vessel as a whole
        causes = _and(list(dict.fromkeys(CAUSES[each.cause] for each in parts)))
        where = slice_words(parts[0].point, analysis, parts[-1].point)
        yield f"{length_words(*parts)} of {places} ({causes}, {where})"


def _unreadable(arteries: Arteries) -> list[Unreadable]:
    """No report lists the unnamed branches that could not be read."""
    return [stretch for stretch in arteries.unreadable if stretch.segment is not Segment.OTHER]


def _heading_of(stretch: Stretch, arteries: Arteries) -> str | None:
    """An unnamed branch goes with the named vessel that it comes from."""
    parents = {line.vessel: line.parent for line in arteries.centerlines}
    headings = {vessel: heading for heading, vessels in _PARAGRAPHS.items() for vessel in vessels}
    vessel: str | None = stretch.vessel if stretch.segment is Segment.OTHER else SEGMENTS[stretch.segment].vessel
    while vessel and vessel not in headings:
        vessel = parents.pop(vessel, None)
    return headings[vessel] if vessel else None


def _ending(line: Centerline, analysis: Analysis) -> str | None:
    segment = Segment(line.segments[-1])
    where = slice_words(line.points[-1], analysis)
    if _may_be_occluded(line, analysis.arteries):
        return f"{segment_words(segment)} ends abruptly ({where}): possible occlusion"
    if line.ending is Ending.LEFT_THE_SCAN:
        return f"{segment_words(segment)} leaves the scanned volume ({where})"
    return f"The software could not follow {place_words(segment)} beyond {where}" if _is_cut_short(line) else None


def _is_cut_short(line: Centerline) -> bool:
    """Of main vessels only: every small branch is lost in the end."""
    return line.ending in (Ending.LOST, Ending.LEFT_THE_SCAN) and SEGMENTS[Segment(line.segments[-1])].is_main


def _may_be_occluded(line: Centerline, arteries: Arteries) -> bool:
    """Whether a named vessel ends bluntly, and no lesion says so already."""
    last_mm = arc_lengths(line.points)[-1] - AT_THE_END_MM
    is_told = any(is_occlusion(x) and x.vessel == line.vessel and x.end_mm >= last_mm for x in arteries.lesions or ())
    return line.ending is Ending.BLUNT and line.segments[-1] != Segment.OTHER and not is_told


def _concerns_without_records(arteries: Arteries) -> set[Concern]:
    """Notes of the other kinds only repeat what the vessels' paragraphs say."""
    has_records = {
        Concern.NOT_ASSESSABLE: bool(arteries.unreadable),
        Concern.STENT: bool(arteries.stents),
        Concern.MOTION: any(stretch.cause in (Cause.MOTION, Cause.STEP) for stretch in arteries.unreadable),
        Concern.VESSEL_ENDS_EARLY: not {"LAD", "Cx", "RCA"} <= {line.vessel for line in arteries.centerlines}
        or any(line.ending not in (Ending.TAPERED, Ending.DIVIDED) for line in arteries.centerlines),
    }
    return {concern for concern in has_records if not has_records[concern]}


def _notes(analysis: Analysis, concerns: Iterable[Concern]) -> list[str]:
    wanted = set(concerns)
    return [note.text for note in analysis.notes if note.concern in wanted]


def _sentences(parts: Iterable[object]) -> str:
    """Leaves out the parts that are false."""
    return " ".join(f"{part[0].upper()}{part[1:].removesuffix('.')}." for part in map(str, filter(None, parts)))


def _and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
