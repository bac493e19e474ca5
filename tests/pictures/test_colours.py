"""Segment colours, for every kind of colour vision. Distances are in CAM02-UCS, where about 1 is just noticeable."""

from itertools import combinations

import numpy as np
import pytest
from colorspacious import cspace_convert
from PIL import ImageColor

from coronode.core.segments import SEGMENTS

# Segments that meet, or run side by side
NEIGHBOURHOODS = (
    "pRCA mRCA, mRCA dRCA, dRCA R-PDA R-PLB, LM pLAD pCx RI, pLAD mLAD D1, mLAD dLAD D2, D1 D2, RI D1 OM1, "
    "pCx OM1 LCx, LCx OM1 OM2, LCx OM2 L-PLB, LCx L-PDA L-PLB, dLAD R-PDA, dLAD L-PDA, R-PLB LCx, R-PLB OM2, "
    "R-PDA L-PLB, dRCA L-PDA, LM pRCA"
)
RGB = {definition.name: np.array(ImageColor.getrgb(definition.colour)) / 255 for definition in SEGMENTS.values()}
NEIGHBOURS = [
    *(pair for names in NEIGHBOURHOODS.split(", ") for pair in combinations(names.split(), 2)),
    *(("other", name) for name in RGB if name != "other"),
]


def perceived(deficiency="protanomaly", severity=0):
    """By the model of Machado, Oliveira and Fernandes; a severity of 100 is a missing cone type."""
    vision = {"name": "sRGB1+CVD", "cvd_type": deficiency, "severity": severity}
    seen = cspace_convert(list(RGB.values()), vision, "sRGB1").clip(0, 1)
    return dict(zip(RGB, cspace_convert(seen, "sRGB1", "CAM02-UCS"), strict=True))


@pytest.mark.parametrize("severity", [0, 50, 100])
@pytest.mark.parametrize("deficiency", ["protanomaly", "deuteranomaly", "tritanomaly"])
def test_neighbours_differ_plainly_and_all_show_on_black(deficiency, severity):
    colours = perceived(deficiency, severity)

    assert [(a, b) for a, b in NEIGHBOURS if np.linalg.norm(colours[a] - colours[b]) < 20] == []
    assert min(lightness for lightness, _, _ in colours.values()) > 45


def test_no_two_segments_look_alike_in_normal_vision():
    assert min(np.linalg.norm(a - b) for a, b in combinations(perceived().values(), 2)) > 15


def test_no_named_segment_is_as_grey_as_the_ct_beneath_it():
    assert [name for name, (_, a, b) in perceived().items() if np.hypot(a, b) < 15] == ["other"]
