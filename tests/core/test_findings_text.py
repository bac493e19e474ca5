"""The findings text, as a radiologist reads it."""

import re
from dataclasses import replace

import pytest

from coronode.core.analysis import (
    Cause,
    Concern,
    Ending,
    Lesion,
    Plaque,
    QualityNote,
    Sinus,
    Source,
    Status,
    Unreadable,
)
from coronode.core.findings_text import findings_text, paragraphs
from coronode.core.segments import Segment
from coronode.core.wording import image_number, lesion_words
from tests import drawn_heart

SOURCE = Source("1.2", 5, "Doe^Jane", "75%", (), 100, 62, 0.625, tuple(range(167, 100, -1)))


@pytest.fixture(scope="module")
def clean():
    analysis = replace(drawn_heart.analysis_on(source=SOURCE), notes=())
    findings = tuple(replace(f, status=Status.SEEN) if f.sizes else f for f in analysis.arteries.findings)
    return changed(analysis, findings=findings, unreadable=())


def changed(analysis, **changes):
    return replace(analysis, arteries=replace(analysis.arteries, **changes))


def ending(analysis, vessel, how):
    lines = tuple(
        replace(line, ending=how) if line.vessel == vessel else line for line in analysis.arteries.centerlines
    )
    return changed(analysis, centerlines=lines)


def lesion(analysis, vessel, start_mm, end_mm, *grade):
    line = next(line for line in analysis.arteries.centerlines if line.vessel == vessel)
    return Lesion(*drawn_heart.stretch_of(line, start_mm, end_mm), *grade)


def said(analysis):
    return {heading.split(" (")[0]: text for heading, text, _ in paragraphs(analysis)}


def test_a_scan_with_disease():
    assert findings_text(drawn_heart.analysis_on(source=SOURCE, diseased=True)).splitlines() == [
        "Summary (automatic, to be confirmed): 50-69% stenosis of the proximal LAD, and 1 other stenosis. "
        "Plaque in 3 segments. Not every segment could be read.",
        "Technique: Series 5, phase 75%, 100 kV, heart rate 62 bpm, 0.625 mm slices.",
        "Image quality: Limited by motion over 10 mm of the arteries.",
        "Origins: Usual, from the left and right sinuses.",
        "Dominance: Right.",
        "Left main: No lesion marked.",
        "LAD: Moderate stenosis (50-69%), mixed plaque, 9 mm long, in the proximal LAD (lesion 1, image 115). "
        "Stent in the mid LAD (image 124). D1 seen. D2 not identified.",
        "Circumflex: Calcified plaque without measurable narrowing, 6 mm long, in the proximal circumflex "
        "(lesion 3, image 115). OM1 of uncertain name. OM2 not identified.",
        "RCA: Mild stenosis (25-49%), non-calcified plaque, 12 mm long, in the proximal RCA (lesion 2, image 120). "
        "Not assessable: 10 mm of the mid RCA (motion, image 140). R-PDA and R-PLB not identified.",
        "Coronode is not a certified medical device. Verify every result on the source images.",
    ]


def test_a_scan_without_disease_is_short_and_is_never_called_normal(clean):
    text = findings_text(clean)

    assert len(text.split()) < 130
    assert "does not exclude disease" in text
    assert not re.search("normal|free|patent|no stenosis|CAD-RADS|occlu|diameter|Jane", text, re.IGNORECASE)


def test_many_unreadable_stretches_of_a_vessel_are_summed_up(clean):
    rca = next(line for line in clean.arteries.centerlines if line.vessel == "RCA")
    spans = (2, 6, Cause.STEP), (10, 20, Cause.MOTION), (40, 50, Cause.MOTION)
    stretches = [Unreadable(*drawn_heart.stretch_of(rca, start, end), cause) for start, end, cause in spans]
    first, second, last = (image_number(each.point, clean) for each in stretches)

    assert said(changed(clean, unreadable=stretches[:2]))["RCA"].startswith(
        f"Not assessable: 4 mm of the proximal RCA (step artefact, image {first}), "
        f"10 mm of the proximal RCA (motion, image {second})."
    )
    assert said(changed(clean, unreadable=stretches))["RCA"].startswith(
        f"Not assessable: 24 mm of the RCA (step artefact and motion, images {first} to {last})."
    )


def test_the_summary_does_not_say_the_same_of_two_lesions(clean):
    alike = [lesion(clean, "RCA", start, start + 4, 60, (50, 69), None) for start in (2, 10)]
    assert said(changed(clean, lesions=alike))["Summary"].startswith(
        "50-69% stenosis of the proximal RCA, and 1 other stenosis."
    )


def test_a_mask_without_its_ct_claims_nothing_of_lesions_or_quality(clean):
    text = said(changed(replace(clean, source=None), lesions=None))

    assert text["Summary"] == "Stenosis and plaque were not assessed."
    assert text["Left main"] == "Seen."
    assert text.keys().isdisjoint({"Technique", "Image quality"})


@pytest.mark.parametrize(
    ("how", "words", "is_disease"),
    [
        (Ending.TAPERED, "No lesion marked. D1", False),
        (Ending.DIVIDED, "No lesion marked. D1", False),
        (Ending.BLUNT, "Distal LAD ends abruptly (image 157): possible occlusion.", True),
        (Ending.LOST, "The software could not follow the distal LAD beyond image 157.", False),
        (Ending.LEFT_THE_SCAN, "Distal LAD leaves the scanned volume (image 157).", False),
    ],
)
def test_only_a_blunt_end_is_worded_as_disease(how, words, is_disease, clean):
    text = said(ending(clean, "LAD", how))

    assert text["LAD"].startswith(words)
    assert ("occlusion" in text["Summary"]) == ("occlu" in " ".join(text.values())) == is_disease


def test_a_vessel_that_was_not_found_is_not_visualized():
    text = said(drawn_heart.analysis_on(vessels=("LAD", "Cx")))

    assert text["RCA"] == "Not visualized: read it on the source images."
    assert "Not every segment could be read" in text["Summary"]


def test_an_occlusion_is_told_though_it_leaves_its_vessel_no_lumen(clean):
    findings = drawn_heart.analysis_on(vessels=("LAD", "Cx")).arteries.findings

    text = said(changed(clean, findings=findings, lesions=(lesion(clean, "RCA", 0, 20, 100, (100, 100), None),)))

    assert text["RCA"].startswith("Occlusion, 20 mm long, in the proximal RCA")


def test_an_occlusion_at_a_blunt_end_is_said_once(clean):
    occlusion = lesion(clean, "D1", 52, 55, 100, (100, 100), None)

    text = said(changed(ending(clean, "D1", Ending.BLUNT), lesions=(occlusion,)))

    assert text["Summary"].startswith("Occlusion of D1.")
    assert [text[heading].lower().count("occlusion") for heading in ("Summary", "LAD")] == [1, 1]


def test_the_summary_names_the_left_main_and_what_cannot_be_graded(clean):
    lesions = (
        lesion(clean, "Cx", 2, 6, 55, (50, 69), None),
        lesion(clean, "RCA", 10, 14, 80, (70, 99), None),
        lesion(clean, "OM1", 10, 14, None, None, Plaque.CALCIFIED),
    )

    text = said(changed(clean, lesions=lesions))

    assert text["Summary"] == (
        "70-99% stenosis of the proximal RCA, 50-69% stenosis of the left main. "
        "Possible stenosis of uncertain grade in OM1. Plaque in 3 segments."
    )
    assert "stenosis (50-69%)" in text["Left main"]


def test_the_summary_names_every_stenosis_that_may_be_obstructive(clean):
    lesions = tuple(lesion(clean, vessel, 20, 24, 45, (25, 69), None) for vessel in ("LAD", "RCA"))

    assert said(changed(clean, lesions=lesions))["Summary"].count("25-69% stenosis of") == 2


def test_a_lesion_of_an_unnamed_branch_goes_with_its_parent_or_stands_alone(clean):
    analysis = changed(clean, lesions=(lesion(clean, "other-1", 4, 8, 55, (50, 69), None),))
    orphans = tuple(replace(line, parent=None) for line in clean.arteries.centerlines)

    assert "in an unnamed branch" in said(analysis)["RCA"]
    assert "in an unnamed branch" in said(changed(analysis, centerlines=orphans))["Other branches"]


@pytest.mark.parametrize("concern", Concern)
def test_a_note_is_said_once_unless_a_record_says_it(concern, clean):
    note = QualityNote(concern, "A remark of its own.")
    with_records = ending(drawn_heart.analysis_on(diseased=True), "Cx", Ending.LOST)
    is_repeat = concern in (Concern.VESSEL_ENDS_EARLY, Concern.NOT_ASSESSABLE, Concern.STENT, Concern.MOTION)

    assert findings_text(replace(clean, notes=(note,))).count(note.text) == 1
    assert findings_text(replace(with_records, notes=(note,))).count(note.text) == (not is_repeat)


@pytest.mark.parametrize(("sinus", "words"), [(Sinus.LEFT, "left sinus"), (Sinus.UNDETERMINED, "undetermined")])
def test_an_origin_that_is_not_the_usual_one_is_never_left_unsaid(sinus, words, clean):
    left, right = clean.arteries.ostia

    text = said(changed(clean, ostia=(replace(right, sinus=sinus), left)))["Origins"]

    assert "right sinus" not in text
    assert words in text.removeprefix("Left coronary artery from the left sinus")


@pytest.mark.parametrize(
    ("grade", "words"),
    [
        ((10, (1, 24), Plaque.CALCIFIED), "minimal stenosis (1-24%), calcified plaque"),
        ((48, (25, 69), None), "mild to moderate stenosis (25-69%)"),
        ((48, (25, 99), None), "possible stenosis of uncertain grade (25-99%)"),
        ((90, (70, 100), None), "severe stenosis or occlusion (70-100%)"),
        ((100, (100, 100), Plaque.MIXED), "occlusion, mixed plaque"),
        ((0, None, Plaque.CALCIFIED), "calcified plaque without measurable narrowing"),
        ((None, None, Plaque.CALCIFIED), "calcified plaque, stenosis not gradable"),
    ],
)
def test_grades_are_those_of_cad_rads(grade, words):
    assert lesion_words(Lesion(Segment.LM, "LAD", 0, 1, None, *grade)) == words
