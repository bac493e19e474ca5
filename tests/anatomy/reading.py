"""Ways to ask a result what a reader would."""

import numpy as np

from coronode.anatomy.arteries import find_arteries
from coronode.core.segments import SEGMENTS
from tests.anatomy import sketch


def found_in(tubes, heart, course=None, ct=None):
    lumen_map = sketch.lumen_map(tubes, course)
    return find_arteries(lumen_map, lumen_map.lumen.grid, heart, ct)


def finding(arteries, segment):
    return next(one for one in arteries.findings if one.segment == segment)


def centerline(arteries, vessel):
    return next(one for one in arteries.centerlines if one.vessel == vessel)


def diameters_near(arteries, vessel, point, within_mm):
    line = centerline(arteries, vessel)
    return line.diameters_mm[np.linalg.norm(line.points - point, axis=1) <= within_mm]


def vessel_along(arteries, tube):
    """The name that most of a tube was given, or None where it has no label."""
    names = [SEGMENTS[label].vessel if label else None for label in arteries.labels.dense().at(tube.points)]
    return max(set(names), key=names.count)


def assert_named(arteries, tubes):
    assert {name: vessel_along(arteries, tube) for name, tube in tubes.items()} == {name: name for name in tubes}


def notes_on(arteries, concern):
    return " ".join(note.text for note in arteries.notes if note.concern == concern)
