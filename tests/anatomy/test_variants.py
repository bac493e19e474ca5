"""Anatomical variants, and trees with a part lost. Each needs one rule of the naming that a normal heart does not."""

import numpy as np
import pytest

from coronode.anatomy.arteries import name_mask
from coronode.anatomy.chambers import Chambers
from coronode.anatomy.frame import HeartFrame, Placed
from coronode.anatomy.naming import name_tree
from coronode.anatomy.tree import NO_PARENT, Tree
from coronode.core.analysis import Dominance, Status
from coronode.core.segments import Segment
from tests.anatomy import sketch
from tests.anatomy.reading import assert_named, finding, vessel_along
from tests.anatomy.sketch import CRUX, CX_COURSE, FORK, LAD_COURSE, RCA_COURSE, mask, right_dominant, tube, without


def named(tubes, chambers):
    return name_mask(mask(tubes), chambers)


def length_mm(arteries, segment):
    sizes = next((one.sizes for one in arteries.findings if one.segment == segment), None)
    return sizes.length_mm if sizes else 0


def test_a_left_pda_is_doubted_when_the_rca_reaches_the_crux_too(chambers):
    tubes = sketch.left_dominant() | {"RCA": tube(1.9, 0.9, *RCA_COURSE[:-1], (-8, -38, -4), (4, -37, -6))}
    assert named(tubes, chambers).dominance == Dominance.UNDETERMINED
    past = tube(1.9, 0.9, *RCA_COURSE[:-1], (-8, -38, -4), (4, -37, -6), (22, -33, -7))
    assert length_mm(named(tubes | {"RCA": past}, chambers), Segment.R_PLB) == 0


def test_of_two_pdas_side_by_side_the_name_is_uncertain(chambers):
    tubes = without(right_dominant(), "R-PDA") | {
        "right": tube(1, 0.7, (0, -38, 0), (2.5, -38, 15), (2.5, -34, 35), (2.5, -27, 55)),
        "left": tube(1, 0.7, (9, -38, 0), (7, -38, 15), (7, -34, 35), (7, -27, 55)),
    }
    assert finding(named(tubes, chambers), Segment.R_PDA).status == Status.UNCERTAIN_NAME


def test_an_lad_from_the_rca_has_no_left_main(chambers):
    tubes = without(right_dominant(), "LM", "Cx", "OM1", "OM2") | {
        "LAD": tube(1.6, 0.8, (-22, 32.5, -4), (-16, 42, 8), (2, 46, 12), (10, 42, 32), *LAD_COURSE[2:])
    }
    arteries = named(without(tubes, "D1"), chambers)
    assert length_mm(arteries, Segment.LM) == 0
    assert length_mm(arteries, Segment.P_LAD) > 0


def test_a_stub_beyond_the_pda_is_no_plb(chambers):
    arteries = named(right_dominant() | {"R-PLB": right_dominant()["R-PLB"].until(7)}, chambers)
    assert length_mm(arteries, Segment.R_PLB) == 0


def test_a_fork_down_the_groove_is_not_the_crux(chambers):
    tubes = without(right_dominant(), "R-PLB") | {
        "twig": tube(0.9, 0.7, (4, -36, 24), (14, -35, 22), (30, -31, 14), (40, -24, 10))
    }
    arteries = named(tubes, chambers)
    assert length_mm(arteries, Segment.R_PLB) == 0
    assert length_mm(arteries, Segment.R_PDA) > 45


def test_a_pda_that_leaves_before_the_acute_margin_does_not_end_the_rca(chambers):
    early = tube(1.1, 0.7, RCA_COURSE[3], (-44, -24, 14), (-20, -34, 20), (0, -36, 28), (4, -32, 42), (5, -27, 55))
    tubes = right_dominant() | {"R-PDA": early}
    arteries = named(tubes, chambers)
    assert_named(arteries, tubes)
    assert length_mm(arteries, Segment.D_RCA) > 30


def test_without_a_pda_the_rca_becomes_the_plb_well_past_the_crux(chambers):
    tubes = without(right_dominant(), "R-PDA")
    assert_named(named(tubes, chambers), tubes)
    assert length_mm(named(tubes | {"R-PLB": tubes["R-PLB"].until(9)}, chambers), Segment.R_PLB) == 0


def test_a_septal_or_an_atrial_branch_at_the_bifurcation_is_no_ramus(chambers):
    for course in [(15, 32, 6), (10, 20, 16)], [(32, 42, -14), (42, 36, -26)]:
        arteries = named(right_dominant() | {"early": tube(0.9, 0.7, FORK, *course)}, chambers)
        assert length_mm(arteries, Segment.RI) == 0


def test_a_large_septal_branch_ends_the_proximal_lad(chambers):
    septal = tube(1.1, 0.9, (20, 43, 5), (14, 33, 11), (9, 20, 18))
    assert length_mm(named(right_dominant() | {"septal": septal}, chambers), Segment.P_LAD) == pytest.approx(10, abs=3)


def test_a_late_first_diagonal_does_not_stretch_the_proximal_lad(chambers):
    late = tube(1, 0.7, LAD_COURSE[2], (17, 29, 62), (24, 19, 74))
    assert length_mm(named(without(right_dominant(), "D2") | {"D1": late}, chambers), Segment.P_LAD) < 30


def test_a_twig_before_the_first_diagonal_is_not_numbered(chambers):
    twig = tube(0.7, 0.6, (20, 43, 5), (26, 42, 9), (31, 40, 12))
    assert_named(named(right_dominant() | {"other": twig}, chambers), right_dominant() | {"other": twig})


def test_a_circumflex_branch_is_no_plb_where_the_rca_supplies_that_wall(chambers):
    tubes = right_dominant() | {
        "Cx": tube(1.6, 0.9, FORK, *CX_COURSE, (46, -22, 0)),
        "third": tube(0.9, 0.7, (46, -22, 0), (36, -29, 10), (30, -28, 36)),
        "R-PLB": tube(1.2, 0.7, CRUX, (12, -38, -1), (16, -37, 10), (16, -33, 32)),
    }
    assert named(tubes, chambers).dominance == Dominance.RIGHT


def test_a_circumflex_that_ends_at_the_edge_of_its_groove_is_no_marginal(chambers):
    tubes = without(right_dominant(), "OM2") | {
        "Cx": tube(1.6, 0.8, FORK, (38, 31, -2), (50, 15, -3), (52, 6, -2), (53, 2, 12))
    }
    assert length_mm(named(tubes, chambers), Segment.OM2) == 0


def test_an_lad_that_passes_under_the_apex_is_no_pda(chambers):
    lad = tube(1.8, 0.8, FORK, *LAD_COURSE[:3], (3, 14, 68), (4, -8, 74), (4, -12, 86), (4, -12, 104))
    tubes = without(right_dominant(), "R-PDA", "R-PLB") | {"RCA": tube(1.3, 0.7, *RCA_COURSE[:5]), "LAD": lad}
    assert length_mm(named(tubes, chambers), Segment.L_PDA) == 0


def test_a_branch_over_another_wall_does_not_stand_in_for_a_lost_lad(chambers):
    left_lost = without(right_dominant(), "LAD", "D1", "D2")
    others = {
        "RV": tube(1.1, 0.7, (-33, 30, 0), (-36, 26, 16), (-34, 20, 40)),
        "LV": tube(1.2, 0.7, FORK, (34, 37, 9), (36, 30, 32), (32, 24, 54)),
        "side": tube(1.1, 0.7, (53, -2, 0), (48, -12, 14), (34, -20, 40)),
    }
    for other in others.values():
        assert vessel_along(named(left_lost | {"other": other}, chambers), other) != "LAD"


def test_the_circumflex_is_the_one_by_the_left_atrium_and_ventricle(chambers):
    wide = tube(1.3, 0.8, FORK, (40, 44, 4), (62, 26, 8), (70, 0, 10), (66, -16, 10))
    tubes = without(right_dominant(), "OM1", "OM2") | {
        "Cx": tube(1.5, 0.9, FORK, *CX_COURSE[:2], (52, 6, 0)),
        "wide": wide,
    }
    assert vessel_along(named(tubes, chambers), tubes["Cx"]) == "Cx"


def test_a_short_pda_goes_before_a_branch_that_crosses_to_the_groove_later(chambers):
    short = right_dominant()["R-PDA"].until(22)
    crossing = tube(1, 0.7, (18, -37, -1), (18, -36, 14), (8, -35, 30), (3, -31, 45), (3, -22, 64))
    assert vessel_along(named(right_dominant() | {"R-PDA": short, "crossing": crossing}, chambers), short) == "R-PDA"


def test_a_diagonal_that_reaches_the_apex_is_not_the_lad_that_faded(chambers):
    long = tube(1.3, 0.8, LAD_COURSE[1], (20, 37, 42), (22, 24, 60), (21, 8, 76), (18, -2, 86))
    tubes = right_dominant() | {"D2": long, "LAD": right_dominant()["LAD"].until(80)}
    assert_named(named(tubes, chambers), tubes)


def test_two_arteries_that_part_in_the_ostium_have_no_left_main(chambers):
    lad, cx = (tube(1, 1, (10, 37, -8), *course).points[::5] for course in (LAD_COURSE, CX_COURSE))
    points = np.vstack([lad, cx[1:]])
    parents = np.r_[NO_PARENT, np.arange(len(lad) - 1), 0, np.arange(len(lad), len(points) - 1)]
    frame = HeartFrame.from_chambers(Chambers.from_labels(chambers))
    naming = name_tree(Placed(Tree(points, np.ones(len(points)), parents), frame))
    assert [naming.has(segment) for segment in (Segment.LM, Segment.P_LAD, Segment.P_CX)] == [False, True, True]


def test_a_diagonal_beside_the_ramus_leaves_a_proximal_lad(chambers):
    tubes = right_dominant() | {
        "RI": tube(1.2, 0.7, FORK, (34, 37, 9), (44, 27, 32), (44, 18, 50)),
        "early": tube(0.9, 0.7, FORK, (29, 46, 6), (36, 44, 22)),
    }
    assert length_mm(named(tubes, chambers), Segment.P_LAD) > 0
