"""Which way the search takes, where there are two. Each test fails without one of its costs."""

import numpy as np
from scipy.spatial import KDTree

from coronode.anatomy.chambers import Chambers
from coronode.anatomy.field import Field
from coronode.anatomy.frame import HeartFrame
from coronode.anatomy.proposal import Search
from coronode.anatomy.ridges import Ridges
from coronode.anatomy.search import Graph, cheapest_ways
from coronode.anatomy.tree import NO_PARENT
from coronode.core.curves import norm, resample, tangents
from coronode.core.geometry import Volume
from tests.anatomy import sketch
from tests.anatomy.reading import arteries_in, centerline
from tests.anatomy.sketch import right_dominant, tube

TUBES = right_dominant()
RCA = TUBES["RCA"]


def line(*corners):
    return resample(np.array([(*corner, 0) for corner in corners], float), 1)


def hairpin(radius_mm, legs_mm):
    angles = np.linspace(0, np.pi, 20)
    return line((radius_mm, -legs_mm), *(radius_mm * np.c_[np.cos(angles), np.sin(angles)]), (-radius_mm, -legs_mm))


def way_along(lines, start, goal, upstream=None):
    ridges = Ridges(np.vstack(lines), np.vstack([tangents(each) for each in lines]))
    graph = Graph(ridges, longest_gap_mm=10)
    costs = graph.costs(lambda points: 1.0 * (graph.finder.query(points)[0] < 1.5), upstream)
    first, last = graph.finder.query([start, goal])[1]
    _, previous = cheapest_ways(costs, np.array([first]), np.zeros(1))
    way = [last]
    while previous[way[-1]] != NO_PARENT:
        way.append(previous[way[-1]])
    return ridges.points[way]


def passes(way, point):
    return norm(way - point).min() < 2


def test_a_way_does_not_step_across_to_the_vessel_beside_it():
    vessel = hairpin(1.3, legs_mm=60)
    assert passes(way_along([vessel], vessel[0], vessel[-1]), (0, 0, 0))


def test_a_way_keeps_to_a_bend_that_a_twig_cuts_off():
    vessel = hairpin(6, legs_mm=10)
    assert passes(way_along([vessel, line((4, 0), (-4, 0))], vessel[0], vessel[-1]), (0, 6, 0))


def test_a_gap_is_crossed_rather_than_reaching_a_vessel_from_its_tip():
    stump, beyond = line((0, 0), (5, 0)), line((12, 0), (60, 0))
    collateral = line((0, 0), (10, 15), (60, 15), (68, 8), (61, 0))
    assert not passes(way_along([stump, beyond, collateral], stump[0], beyond[3], np.zeros(3)), (40, 15, 0))


def way_to(point, chambers, marked, bright, veins=None):
    """The proposed path from its ostium, or None."""
    maps = sketch.lumen_map(marked, veins=veins)
    blood = sketch.filled(bright, grid=maps.lumen.grid).dense()
    frame = HeartFrame.from_chambers(Chambers.from_labels(chambers))
    tree = Search(maps, Field(maps.lumen), frame, Volume(400 * blood.voxels, blood.grid), 400).propose().tree
    distance, node = KDTree(tree.points).query(point)
    return tree.points[tree.path(node)] if distance < 2 else None


def test_a_branch_that_the_network_took_for_a_vein_is_still_proposed(chambers):
    way = way_to(TUBES["D2"].point(30), chambers, sketch.without(TUBES, "D2"), TUBES, veins={"D2": TUBES["D2"]})
    assert passes(way, TUBES["LM"].point(5))


def test_a_short_gap_is_crossed_rather_than_going_round_by_a_dim_streak(chambers):
    tubes = sketch.left_dominant()
    tubes["Cx"] = tubes["Cx"].broken(66, 71)
    streak = tube(0.7, 0.7, sketch.FORK, (24, 3, -2), sketch.CX_TO_CRUX[-2])
    assert passes(way_to(tubes["Cx"].point(115), chambers, tubes | {"streak": streak}, tubes), tubes["Cx"].point(80))


def test_a_gap_in_the_right_groove_is_crossed_rather_than_going_round_by_a_twig(chambers):
    smeared = TUBES | {"RCA": RCA.broken(60, 76)}
    twig = tube(0.7, 0.7, sketch.RCA_COURSE[2], (-47, 14, 22), (-48, -10, 26), (-46, -22, 20), sketch.RCA_COURSE[4])
    assert passes(way_to(RCA.point(120), chambers, smeared | {"twig": twig}, smeared), RCA.point(68))


def test_blood_between_the_aortas_outline_and_an_artery_is_no_gap(chambers):
    nodal = tube(0.65, 0.65, sketch.RCA_COURSE[1], (-28, 34, -11), (-20, 36, -19), (-13, 37, -25))
    marked = TUBES | {"RCA": RCA.broken(0, 8), "nodal": nodal}
    assert norm(way_to(RCA.point(60), chambers, marked, TUBES | {"nodal": nodal})[0] - RCA.points[0]) < 5


def test_a_vessel_that_points_at_the_aorta_through_blood_is_no_second_ostium(chambers):
    conus = tube(1.6, 1.6, sketch.RCA_COURSE[1], (-36, 36, -6), (-32, 38, -10), (-27, 38, -10))
    atrium = tube(2, 2, (-27, 38, -10), (-18, 38, -10))
    marked = TUBES | {"RCA": RCA.broken(8, 16), "conus": conus}
    assert passes(way_to(RCA.point(60), chambers, marked, marked | {"atrium": atrium}), RCA.point(3))


def test_a_native_artery_goes_before_its_graft(chambers):
    graft = tube(1.9, 1.8, (-19, 70, -6), (-42, 58, 6), (-60, 30, 8), sketch.RCA_COURSE[3])
    marked = TUBES | {"RCA": RCA.broken(40, 46), "graft": graft}
    assert passes(way_to(RCA.point(120), chambers, marked, marked), RCA.point(20))


def test_an_artery_that_was_first_reached_through_a_vein_is_joined_to_its_own_stump(chambers):
    lad = TUBES["LAD"]
    vein = tube(0.9, 0.9, sketch.LAD_COURSE[0], (22, 47, 26), (16, 47, 44), (9, 36, 60), sketch.LAD_COURSE[3])
    marked = sketch.without(TUBES, "D2") | {"LAD": lad.broken(63, 68), "vein": vein}
    maps = sketch.lumen_map(marked)
    blood = sketch.filled(marked, grid=maps.lumen.grid).dense()
    in_vein = sketch.filled({"vein": vein.broken(0, 5).until(vein.along[-1] - 5)}, grid=blood.grid).dense()

    def shuns_what_is_brightest(paths):
        return [np.c_[path[:, 0] * np.cumprod(path[:, 2] < 1.5), np.full(len(path), 3)] for path in paths]

    ct = Volume(400 * (blood.voxels + in_vein.voxels), blood.grid)
    line = centerline(arteries_in(maps, chambers, ct, judge=shuns_what_is_brightest), "LAD")
    assert norm(line.points[-1] - lad.points[-1]) < 3
