"""What a label's values mean, and the truth that they give."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from coronode.core.geometry import Grid, SparseVolume, Volume
from coronode.core.refusal import Refusal
from coronode.core.segments import SEGMENTS, Segment, Structure

Marks = tuple[NDArray[np.intp], NDArray[Any]]  # flat voxel indices, and the label's value at each

GRIDS_DIFFER = "The grids of image and label differ"
MAX_OFFSET_VOXELS = 0.25
MAX_LUMEN_ML = 100  # Coronary arteries hold under 10 mL, and a heart several hundred.
FEWEST_SEGMENTS = 5  # With fewer values, a label is more likely a mask with strays than a named tree.
MOST_VALUES_SHOWN = 8
MASK_VALUES = ({1}, {255})
MM_WHS = {205: 1, 420: 2, 421: 2, 500: 3, 550: 4, 600: 5, 820: 6, 850: 7}

NOT_LUMEN = re.compile("background|plaque|calci|stent|vein|sinus|wall|descendingaorta")
ANY_ARTERY = re.compile(
    "coronar|lumen|vessel|arter|descending|circumflex|diagonal|marginal|foreground|^(lad|rca|lca|cx|ca)$"
)
STRUCTURE_NAMES = {
    Structure.MYOCARDIUM: "^myo$|myocard",
    Structure.LA: "^la$|leftatri|atriumleft",
    Structure.LV: "^lv$|leftventric|ventricleleft",
    Structure.RA: "^ra$|rightatri|atriumright",
    Structure.RV: "^rv$|rightventric|ventricleright",
    Structure.AORTA: "^(ao|aa)$|aorta",
    Structure.PULMONARY_ARTERY: "^pa$|pulmonary(artery|trunk)",
}


@dataclass(frozen=True)
class Legend:
    """From a label's values to ours."""

    arteries: Mapping[int, int] = field(default_factory=dict)
    heart: Mapping[int, int] = field(default_factory=dict)
    others: tuple[int, ...] = ()  # known, and counted as background
    is_named: bool = False  # The arteries carry SCCT numbers.


@dataclass(frozen=True, eq=False)
class Truth:
    """On the CT's grid."""

    lumen: SparseVolume | None = None
    heart: Volume | None = None
    is_named: bool = False

    @classmethod
    def painted(cls, grid: Grid, marks: Iterable[Marks], legend: Legend) -> Self:
        lumen, heart = (np.zeros(grid.shape, np.uint8) for _ in range(2))
        for where, values in marks:
            present, inverse = np.unique(values, return_inverse=True)
            if unknown := set(present.tolist()) - {*legend.arteries, *legend.heart, *legend.others}:
                raise Refusal(f"The label has unknown values, which its list of names lacks: {_listed(unknown)}.")
            for canvas, table in (lumen, legend.arteries), (heart, legend.heart):
                ours = np.array([table.get(value, 0) for value in present.tolist()], np.uint8)[inverse]
                canvas.reshape(-1)[where[ours > 0]] = ours[ours > 0]
        lumen_ml = np.count_nonzero(lumen) * grid.voxel_mm3 / 1000
        if lumen_ml > MAX_LUMEN_ML:
            raise Refusal(f"The label fills {lumen_ml:.0f} mL, far more than coronary arteries do.")
        if not lumen_ml and not heart.any():
            raise Refusal("The label is empty.")
        sparse = SparseVolume.from_volume(Volume(lumen, grid)) if lumen_ml else None
        return cls(sparse, Volume(heart, grid) if heart.any() else None, legend.is_named)

    def joined(self, other: Self) -> Self:
        if (self.lumen and other.lumen) or (self.heart and other.heart):
            raise Refusal("The scan has two labels of the same thing, so keep only the right one.")
        return type(self)(self.lumen or other.lumen, self.heart or other.heart, self.is_named or other.is_named)


def legend_by_value(values: set[Any], millilitres: float) -> Legend:
    """For a file that names nothing: a mask, SCCT numbers, or the heart's labels as we or MM-WHS number them."""
    if not values or values in MASK_VALUES:
        return Legend(dict.fromkeys(values, Segment.OTHER))
    if values <= MM_WHS.keys():
        return Legend(heart=MM_WHS)
    if millilitres > MAX_LUMEN_ML and values <= set(Structure):
        return Legend(heart={each: each for each in Structure})
    if len(values) >= FEWEST_SEGMENTS and values <= set(Segment):
        return Legend({each: each for each in Segment}, is_named=True)
    raise Refusal(
        f"The label has unknown values: it holds {_listed(values)}, which is no mask, "
        "no tree of SCCT numbers and no set of heart structures."
    )


def legend_by_name(names: Mapping[int, str]) -> Legend:
    """Arteries count as named only if every one is a segment: beside "LAD", "LCx" means a whole vessel."""
    segment_of = {_plain(text): each for each, row in SEGMENTS.items() for text in (row.name, row.meaning)}
    segments, vessels, heart, others = {}, [], {}, []
    for value, name in names.items():
        plain = _plain(name)
        structure = next((each for each, pattern in STRUCTURE_NAMES.items() if re.search(pattern, plain)), None)
        if plain in segment_of:
            segments[value] = segment_of[plain]
        elif NOT_LUMEN.search(plain):
            others.append(value)
        elif structure:
            heart[value] = structure
        elif ANY_ARTERY.search(plain) or len(names) == 1:
            vessels.append(value)
        else:
            raise Refusal(
                f"The label's value {value} is named {name!r}, which is no artery, segment or heart structure."
            )
    is_named = not vessels and bool(set(segments.values()) - {Segment.OTHER})
    return Legend(segments | dict.fromkeys(vessels, Segment.OTHER), heart, tuple(others), is_named)


def name_for_code(snomed_code: str) -> str | None:
    """The code of an other branch is that of any coronary artery, so it says less than a label does."""
    named = (row for each, row in SEGMENTS.items() if each is not Segment.OTHER)
    return next((row.name for row in named if row.snomed_code == snomed_code), None)


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def _listed(values: set[Any]) -> str:
    shown = ", ".join(f"{value:g}" for value in sorted(values)[:MOST_VALUES_SHOWN])
    return shown + (f" and {len(values) - MOST_VALUES_SHOWN} more" if len(values) > MOST_VALUES_SHOWN else "")
