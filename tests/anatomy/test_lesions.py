"""What is told of a reading. The reader here knows the sketch's truth, and says what a test has it say."""

from dataclasses import fields

import numpy as np
import pytest
from scipy.spatial import KDTree

from coronode.anatomy.arteries import name_mask
from coronode.anatomy.sections import rays
from coronode.core.analysis import Cause, Concern, Plaque, Status
from coronode.core.curves import across, norm, tangents
from coronode.core.reading import Reading
from coronode.core.segments import Segment
from tests.anatomy import sketch
from tests.anatomy.reading import arteries_in, centerline, diameters_near, finding, notes_on

TUBES = sketch.right_dominant()
RCA, LAD = TUBES["RCA"], TUBES["LAD"]


def scripted(*marks, offset=(0, 0, 0)):
    """Each mark is a point, a reach in mm, and the values that the reading has within it."""
    points, radii = (np.concatenate([getattr(one, key) for one in TUBES.values()]) for key in ("points", "radii"))

    def read(line):
        nearest = KDTree(points).query(line)[1]
        said = {field.name: np.zeros(len(line)) for field in fields(Reading)}
        said |= {"healthy_diameters_mm": 2 * radii[nearest], "vessel": np.ones(len(line))}
        said["narrowing_errors"] += 0.03
        at_an_ostium = np.isin(points[nearest], [TUBES["LM"].points[0], RCA.points[0]]).all(axis=1)
        said["aorta"] += at_an_ostium & (norm(line - points[nearest]) > 1)
        for point, reach_mm, values in marks:
            for name, value in values.items():
                said[name][norm(line - point) <= reach_mm] = value
        axes = tangents(line)
        centres = line + [across(to, axis) for to, axis in zip(points[nearest] + offset - line, axes, strict=True)]
        reach = said["healthy_diameters_mm"] * (1 - said["narrowings"]) / 2
        return Reading(**said | {"centres": centres, "outlines": centres[:, None] + rays(axes) * reach[:, None, None]})

    return lambda lines: list(map(read, lines))


@pytest.fixture(scope="module")
def told(chambers):
    lumen_map = sketch.lumen_map(TUBES)
    return lambda *marks, **how: arteries_in(lumen_map, chambers, read=scripted(*marks, **how))


def drawn_within(arteries, point):
    return norm(arteries.labels.points - point).min()


def test_a_healthy_tree_has_nothing_to_tell_and_its_own_volume(told):
    arteries = told()
    assert arteries.lesions == arteries.unreadable == arteries.stents == arteries.notes == ()
    assert all(np.isfinite(line.diameters_mm).all() for line in arteries.centerlines)
    assert len(arteries.labels.values) == pytest.approx(np.count_nonzero(sketch.mask(TUBES).voxels), rel=0.05)
    assert {line.vessel: line.parent for line in arteries.centerlines}.items() >= {("D1", "LAD"), ("RCA", None)}


def test_lines_and_overlay_follow_the_readers_centres(told):
    arteries = told(offset=(shift := across(np.array([0.9, 0.9, 0]), tangents(RCA.points)[275])))
    assert norm(centerline(arteries, "RCA").points - RCA.point(55) - shift).min() < 0.3
    near = arteries.labels.points[norm(arteries.labels.points - RCA.point(55) - shift) < 3]
    assert norm(near.mean(axis=0) - RCA.point(55) - shift) < 0.25


@pytest.mark.parametrize(
    ("values", "grades", "plaque"),
    [
        ({"narrowings": 0.6, "soft_plaque": 1}, (50, 69), Plaque.NON_CALCIFIED),
        ({"narrowings": 0.52, "narrowing_errors": 0.1, "calcium": 1}, (25, 69), Plaque.CALCIFIED),
        ({"narrowings": 0.1, "calcium": 1}, (1, 24), Plaque.CALCIFIED),
        ({"narrowings": 0.75}, (70, 99), None),
    ],
)
def test_a_lesion_is_graded_and_placed(values, grades, plaque, told):
    arteries = told((RCA.point(55), 3, values))
    (lesion,) = arteries.lesions
    assert (lesion.segment, lesion.stenosis_range, lesion.plaque) == (Segment.M_RCA, grades, plaque)
    assert lesion.stenosis_percent == round(100 * values["narrowings"])
    assert lesion.length_mm == pytest.approx(6, abs=1)
    assert norm(lesion.point - RCA.point(55)) <= 3
    assert finding(arteries, Segment.M_RCA).status is Status.SEEN
    assert drawn_within(arteries, RCA.point(55)) < 0.5


def test_a_subtotal_stenosis_may_be_an_occlusion_and_gets_no_lumen(told):
    arteries = told((RCA.point(55), 3, {"narrowings": 0.9}))
    assert [(lesion.stenosis_percent, lesion.stenosis_range) for lesion in arteries.lesions] == [(90, (70, 100))]
    assert drawn_within(arteries, RCA.point(55)) > 2


def test_serial_lesions_are_told_apart_and_the_left_main_once(told):
    tight = {"narrowings": 0.7}
    serial = (RCA.point(55), 9, {"narrowings": 0.2}), (RCA.point(50), 2, tight), (RCA.point(60), 2, tight)
    arteries = told(*serial, (TUBES["LM"].point(5), 2, tight))
    assert sorted(lesion.segment for lesion in arteries.lesions) == [Segment.M_RCA, Segment.M_RCA, Segment.LM]


@pytest.mark.parametrize(("artefact", "cause"), [("motion", Cause.MOTION), ("step", Cause.STEP)])
@pytest.mark.parametrize("chance", [0.55, 0.9])
def test_an_artefact_is_never_a_stenosis(artefact, cause, chance, told):
    arteries = told((RCA.point(55), 4, {"narrowings": 0.7, artefact: chance}))
    assert arteries.lesions == ()
    assert [(one.segment, one.cause) for one in arteries.unreadable] == [(Segment.M_RCA, cause)]
    assert finding(arteries, Segment.M_RCA).status is Status.PARTLY_ASSESSABLE
    assert "the RCA (mRCA" in notes_on(arteries, Concern.MOTION)
    assert np.isnan(diameters_near(arteries, "RCA", RCA.point(55), 3)).all()
    assert drawn_within(arteries, RCA.point(55)) < 0.5


def test_calcium_that_hides_the_lumen_is_told_but_not_graded(told):
    arteries = told((RCA.point(55), 3, {"narrowings": 0.5, "narrowing_errors": 0.3, "calcium": 1, "blooming": 1}))
    assert [(one.stenosis_percent, one.plaque) for one in arteries.lesions] == [(None, Plaque.CALCIFIED)]
    assert [one.cause for one in arteries.unreadable] == [Cause.BLOOMING]


def test_calcium_that_may_hide_a_stenosis_is_not_called_mild(told):
    arteries = told((RCA.point(55), 3, {"narrowings": 0.35, "narrowing_errors": 0.2, "calcium": 1}))
    assert [one.stenosis_percent for one in arteries.lesions] == [None]


def test_an_occlusion_needs_evidence_and_gets_no_lumen(told):
    arteries = told((RCA.point(55), 4, {"narrowings": 1, "occluded": 1}), (LAD.point(40), 0.5, {"narrowings": 1}))
    assert [one.stenosis_percent for one in sorted(arteries.lesions, key=lambda one: one.vessel)] == [95, 100]
    assert drawn_within(arteries, RCA.point(55)) > 3
    assert not diameters_near(arteries, "RCA", RCA.point(55), 3).any()


@pytest.mark.parametrize("doubt", [{"narrowing_errors": 0.25}, {"healthy_diameters_mm": 1.7}])
def test_a_narrowing_too_faint_to_grade_is_flagged_instead(doubt, told):
    arteries = told((RCA.point(55), 3, {"narrowings": 0.55, "significant": 0.55} | doubt))
    assert (arteries.lesions, [one.cause for one in arteries.unreadable]) == ((), [Cause.TOO_SMALL])


def test_a_lost_stretch_is_not_passed_as_normal(told):
    arteries = told((RCA.point(55), 4, {"vessel": 0}))
    assert finding(arteries, Segment.M_RCA).status is Status.PARTLY_ASSESSABLE
    assert drawn_within(arteries, RCA.point(55)) > 3


def test_nothing_is_told_of_a_faint_tip_or_a_vessel_too_small(told):
    thin = {"healthy_diameters_mm": 1.2, "narrowings": 0.7, "noise": 1}
    arteries = told((LAD.points[-1], 8, {"vessel": 0}), (TUBES["D1"].points[-1], 12, thin))
    assert arteries.lesions == arteries.unreadable == ()
    assert {finding(arteries, one).status for one in (Segment.D_LAD, Segment.D1)} == {Status.SEEN}


def test_a_stent_is_noted_and_is_no_calcium(told):
    arteries = told((RCA.point(55), 7, {"stent": 1, "calcium": 1}))
    assert [(one.segment, round(one.length_mm)) for one in arteries.stents] == [
        (Segment.M_RCA, pytest.approx(14, abs=1))
    ]
    assert arteries.lesions == ()
    assert "mRCA" in notes_on(arteries, Concern.STENT)
    assert finding(arteries, Segment.M_RCA).status is Status.PARTLY_ASSESSABLE


def test_a_mask_keeps_its_voxels_and_has_lesions_only_with_its_ct(chambers):
    mask = sketch.mask(TUBES)
    assert name_mask(mask, chambers).lesions is None
    arteries = name_mask(mask, chambers, scripted((RCA.point(55), 3, {"narrowings": 0.6})))
    assert [one.stenosis_percent for one in arteries.lesions] == [60]
    assert np.array_equal(arteries.labels.dense().voxels > 0, mask.voxels > 0)


def test_a_gap_that_the_tracing_only_bridged_is_never_an_occlusion(chambers):
    maps = sketch.lumen_map(TUBES | {"RCA": RCA.broken(49, 61)})
    arteries = arteries_in(maps, chambers, read=scripted((RCA.point(55), 4, {"narrowings": 1, "occluded": 1})))
    assert (arteries.lesions, [one.segment for one in arteries.unreadable]) == ((), [Segment.M_RCA])


@pytest.mark.parametrize(("soft_plaque", "percents"), [(0.6, []), (0.9, [33])])
def test_a_mild_narrowing_is_a_lesion_only_with_plain_plaque(soft_plaque, percents, told):
    arteries = told((RCA.point(55), 3, {"narrowings": 0.33, "soft_plaque": soft_plaque}))
    assert [one.stenosis_percent for one in arteries.lesions] == percents


def test_a_jog_in_a_small_vessel_is_not_blamed_on_a_step(told):
    arteries = told((TUBES["D1"].point(15), 3, {"step": 0.9, "healthy_diameters_mm": 1.7}))
    assert [one.cause for one in arteries.unreadable] == [Cause.TOO_SMALL]


@pytest.mark.parametrize(("narrowing", "causes"), [(0, set()), (0.6, {Cause.STEP})])
def test_a_jog_at_a_fork_is_no_step_but_makes_no_stenosis_either(narrowing, causes, told):
    arteries = told((TUBES["R-PDA"].points[0], 2, {"step": 0.9, "narrowings": narrowing, "calcium": 0.7}))
    assert not arteries.lesions
    assert {one.cause for one in arteries.unreadable if one.vessel == "RCA"} == causes


@pytest.mark.parametrize(("error", "is_graded"), [(0.05, True), (0.2, False)])
def test_a_branchs_origin_is_graded_only_where_the_reader_is_sure(error, is_graded, told):
    arteries = told((TUBES["D1"].point(5), 2.5, {"narrowings": 0.7, "narrowing_errors": error, "significant": 0.9}))
    assert [one.vessel for one in arteries.lesions] == ["D1"] * is_graded
    assert [one.vessel for one in arteries.unreadable] == ["D1"] * (not is_graded)


def test_a_bridged_gap_is_not_passed_as_a_thin_healthy_vessel(chambers):
    maps = sketch.lumen_map(TUBES | {"RCA": RCA.broken(48, 62)})
    arteries = arteries_in(maps, chambers, read=scripted((RCA.point(55), 5, {"healthy_diameters_mm": 1})))
    assert finding(arteries, Segment.M_RCA).status == Status.PARTLY_ASSESSABLE
