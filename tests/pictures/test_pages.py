"""The preview, the summary and the vessels' pages."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor

from coronode.core.analysis import Centerline, Source
from coronode.core.segments import SEGMENTS, Segment
from coronode.pictures.canvas import PAGE_HEIGHT, WARNING, direction_letters
from coronode.pictures.pages import draw_pages
from coronode.pictures.preview import draw_preview
from coronode.pictures.profile import UNASSESSABLE_FILL
from coronode.pictures.rendering import heart_surface, render
from coronode.pictures.summary import draw_summary
from coronode.pictures.views import FROM_BELOW, Camera, View
from tests import drawn_heart
from tests.dicom_out.studies import turned

FRONT, LEFT_SIDE = View("", 0, 0), View("", 90, 0)


@pytest.fixture(scope="module")
def drawn():
    return drawn_heart.analysis_on()


@pytest.fixture(scope="module")
def pages(drawn):
    return {page.name: page.pixels for page in draw_pages(drawn, drawn_heart.ct_on())}


def where(pixels, colour):
    """The (row, column) of each pixel of exactly this colour."""
    return np.argwhere((np.asarray(pixels) == ImageColor.getrgb(colour)).all(axis=2))


def segments_in(pixels):
    return {segment for segment, definition in SEGMENTS.items() if len(where(pixels, definition.colour)) > 50}


def rendered(analysis, view):
    labels = analysis.arteries.labels
    return render(labels, heart_surface(None), Camera.framing(drawn_heart.GRID.corners, view, 600))[0]


@pytest.mark.parametrize("rotation", [np.eye(3), np.diag([-1, 1, -1]), np.eye(3)[[1, 2, 0]]])
def test_views_are_not_mirrored_however_the_scan_is_stored(rotation):
    analysis = drawn_heart.analysis_on(turned(rotation))

    def centres(view, *segments):
        return [where(rendered(analysis, view), SEGMENTS[segment].colour).mean(axis=0) for segment in segments]

    rca, left_main, apex = centres(FRONT, Segment.P_RCA, Segment.LM, Segment.D_LAD)
    assert rca[1] < left_main[1] < apex[1]
    assert left_main[0] < apex[0]
    front, back = centres(LEFT_SIDE, Segment.M_LAD, Segment.LCX)
    assert front[1] < back[1]
    front, back = centres(FROM_BELOW, Segment.M_LAD, Segment.LCX)
    assert front[0] < back[0]


@pytest.mark.parametrize(("view", "letters"), [(FRONT, "L F A"), (FROM_BELOW, "L P F"), (View("", -30, 0), "LA F AR")])
def test_orientation_marks_name_the_right_the_bottom_and_the_near_side(view, letters):
    assert [direction_letters(axis) for axis in view.axes] == letters.split()


def test_the_preview_shows_each_segment_in_its_colour(drawn, tmp_path):
    draw_preview(drawn).save(tmp_path / "preview.png")

    assert segments_in(Image.open(tmp_path / "preview.png")) >= set(drawn.arteries.labels.values)


def test_a_mask_without_a_heart_has_a_preview(drawn):
    assert segments_in(draw_preview(replace(drawn, heart=None)).pixels) >= set(drawn.arteries.labels.values)


@pytest.mark.parametrize("has_heart", [True, False])
def test_pictures_of_nothing_show_warnings_and_no_segment(has_heart):
    nothing = drawn_heart.analysis_on(vessels=())
    nothing = replace(nothing, notes=(), heart=nothing.heart if has_heart else None)

    (summary,) = draw_pages(nothing, drawn_heart.ct_on())

    for picture in (summary, draw_preview(nothing)):
        assert segments_in(picture.pixels) <= {Segment.OTHER}  # Its grey is also in the outline and the letters.
        assert len(where(picture.pixels, WARNING)) > 50


@pytest.mark.parametrize("draw", [draw_preview, draw_summary])
def test_no_note_is_cut_off(draw, drawn):
    ink = [len(where(draw(replace(drawn, notes=drawn.notes * count)).pixels, WARNING)) for count in (0, 1, 40)]

    assert ink[2] - ink[0] == 40 * (ink[1] - ink[0]) > 0


def test_the_summary_comes_first_then_the_main_vessels_then_the_named_branches(pages):
    assert list(pages) == ["summary", "LAD", "Cx", "RCA", "D1", "OM1"]
    assert {pixels.shape for pixels in pages.values()} == {(PAGE_HEIGHT, 1536, 3)}


def test_the_left_main_has_a_page_only_when_nothing_was_found_beyond_it(drawn):
    lad = drawn.arteries.centerlines[0]
    left_main = Centerline("LM", lad.points[:20], lad.segments[:20], lad.diameters_mm[:20])

    def names(*centerlines):
        analysis = replace(drawn, arteries=replace(drawn.arteries, centerlines=centerlines))
        return [page.name for page in draw_pages(analysis, drawn_heart.ct_on())[1:]]

    assert (names(left_main), names(left_main, lad)) == (["LM"], ["LAD"])


def test_a_vessel_s_page_marks_its_own_segments(pages):
    assert segments_in(pages["LAD"]) - {Segment.OTHER} == {Segment.LM, Segment.P_LAD, Segment.M_LAD, Segment.D_LAD}


def test_only_a_joined_stretch_is_marked_as_not_assessable(pages):
    marked = where(pages["RCA"], UNASSESSABLE_FILL)[:, 0]
    vessel = np.concatenate([where(pages["RCA"][:, -90:], SEGMENTS[s].colour) for s in (Segment.P_RCA, Segment.D_RCA)])

    shares = (np.array([marked.min(), marked.max()]) - vessel[:, 0].min()) / np.ptp(vessel[:, 0])
    assert shares == pytest.approx(drawn_heart.JOINED, abs=0.01)
    assert len(where(pages["LAD"], UNASSESSABLE_FILL)) == 0


@pytest.mark.parametrize("diameter_mm", [2.0, np.nan, 40.0])
def test_a_stub_of_two_points_at_the_scan_s_edge_has_a_page(diameter_mm, drawn):
    points = drawn_heart.GRID.corners[0] + [[0, 0, 0], [0.5, 0, 0]]
    stub = Centerline("D2", points, np.full(2, Segment.D2, np.uint8), np.full(2, diameter_mm))

    _, page = draw_pages(replace(drawn, arteries=replace(drawn.arteries, centerlines=(stub,))), drawn_heart.ct_on())

    assert Segment.D2 in segments_in(page.pixels)


def test_no_text_from_the_headers_is_burned_in(drawn):
    first, second = (draw_summary(replace(drawn, source=Source("1.2", 3, text, "75%"))) for text in ("Doe^Jane", "CTA"))

    assert np.array_equal(first.pixels, second.pixels)
