"""From a lumen map or a mask to named, measured arteries."""

from dataclasses import replace

import numpy as np

from coronode.anatomy.chambers import Chambers
from coronode.anatomy.endings import with_endings
from coronode.anatomy.field import Field
from coronode.anatomy.findings import findings_of
from coronode.anatomy.frame import HeartFrame, Placed
from coronode.anatomy.given_names import naming_as_given
from coronode.anatomy.grafts import without_grafts
from coronode.anatomy.labels import draw_lumen, label_mask
from coronode.anatomy.mask_tracing import trace_mask
from coronode.anatomy.naming import Naming, name_tree
from coronode.anatomy.notes import assessability_notes, ending_notes, origin_notes, ostia_of
from coronode.anatomy.ostia import without_rims
from coronode.anatomy.proposal import Search
from coronode.anatomy.tracing import trace_scan
from coronode.anatomy.tree import Tree
from coronode.anatomy.trunks import place_by_shape
from coronode.anatomy.vessels import Vessel, measure_vessels
from coronode.core.analysis import Arteries, Dominance, QualityNote
from coronode.core.geometry import SparseVolume, Volume
from coronode.core.lumen import Blood, Judge, LumenMap
from coronode.core.reading import ReadLines
from coronode.core.refusal import Refusal
from coronode.core.segments import Segment, Structure

POOL_MM = 9.0  # No artery fills a cube this wide.
MAX_MASK_ML = 100.0  # Coronary arteries hold under 10 mL.
SHORTEST_DOUBTED_MM = 15.0


def find_arteries(
    maps: LumenMap, heart: Volume, ct: Volume, blood: Blood, judge: Judge, read_lines: ReadLines | None
) -> Arteries:
    """Trace, name and read the arteries of a scan. Without a reader, sizes come from the map."""
    if (chambers := Chambers.from_labels(heart)) is None:
        raise Refusal("The scan does not show all four chambers, without which the arteries cannot be named.")
    frame, lumen = HeartFrame.from_chambers(chambers), Field(maps.lumen)
    traced = trace_scan(Search(maps, lumen, frame, ct, blood.hu), judge, lumen, blood.noise_hu / blood.hu)
    tree, graft_notes = _coronaries(traced.tree, chambers)
    naming = name_tree(Placed(tree, frame)) if len(tree) else None
    vessels = measure_vessels(naming, read_lines or lumen) if naming else []
    labels = draw_lumen(vessels, ct.grid, ct, blood.hu)
    return _arteries(naming, vessels, labels, read_lines, graft_notes, _doubted(traced.doubtful, frame))


def name_mask(
    mask: Volume, heart: Volume | None = None, read_lines: ReadLines | None = None, keep_names: bool = False
) -> Arteries:
    """Name and measure a lumen mask from any tool, or read it in its CT. Every voxel above zero gets a label.

    With `keep_names` the mask's values are segment numbers, and stay as they are.
    """
    filled = SparseVolume.from_volume(Volume(mask.voxels > 0, mask.grid))
    _check_is_lumen(filled, heart)
    filled = replace(filled, values=filled.values.astype(np.float32))
    given = replace(filled, values=mask.voxels[tuple(filled.indices.T)].astype(np.uint8)) if keep_names else None
    chambers, lumen = Chambers.from_labels(heart) if heart else None, Field(filled)
    tree, ostia = trace_mask(filled, lumen, chambers, given)
    tree, graft_notes = _coronaries(tree, chambers)
    naming, vessels = None, []
    if len(tree):
        placed = Placed(tree, HeartFrame.from_chambers(chambers)) if chambers else place_by_shape(tree, ostia)
        naming = naming_as_given(placed, given) if given else name_tree(placed)
        vessels = measure_vessels(naming, read_lines or lumen)
    return _arteries(naming, vessels, given or label_mask(filled, vessels), read_lines, graft_notes, frozenset())


def _check_is_lumen(mask: SparseVolume, heart: Volume | None) -> None:
    if not len(mask.indices):
        raise Refusal("The mask is empty.")
    if (millilitres := len(mask.indices) * mask.grid.voxel_mm3 / 1000) > MAX_MASK_ML:
        raise Refusal(f"The mask fills {millilitres:.0f} mL, far more than coronary arteries do.")
    indices = mask.indices[heart.at(mask.points) != Structure.AORTA] if heart else mask.indices
    cube = np.ceil(POOL_MM / mask.grid.spacing).astype(int)
    cubes = np.ravel_multi_index(tuple((indices // cube).T), tuple(mask.grid.shape // cube + 1))
    if (np.bincount(cubes) == cube.prod()).any():
        raise Refusal("The mask holds something far wider than a coronary artery, such as the aorta.")


def _coronaries(tree: Tree, chambers: Chambers | None) -> tuple[Tree, list[QualityNote]]:
    return without_grafts(without_rims(tree), chambers) if len(tree) else (tree, [])


def _doubted(doubtful: Tree, frame: HeartFrame) -> frozenset[Segment]:
    """The segments that there would be if every doubtful branch were an artery."""
    tree, _ = _coronaries(doubtful, frame.chambers)
    if not len(tree):
        return frozenset()
    lengths_mm = np.bincount(name_tree(Placed(tree, frame)).segments, tree.steps_mm, max(Segment) + 1)
    return frozenset(segment for segment in Segment if lengths_mm[segment] >= SHORTEST_DOUBTED_MM)


def _arteries(
    naming: Naming | None,
    vessels: list[Vessel],
    labels: SparseVolume,
    read_lines: ReadLines | None,
    graft_notes: list[QualityNote],
    doubted: frozenset[Segment],
) -> Arteries:
    vessels = with_endings(vessels, naming, labels.grid, read_lines) if naming else []
    ostia = ostia_of(naming, vessels)
    dominance = naming.dominance if naming else Dominance.UNDETERMINED
    origins = origin_notes(ostia, vessels, naming.placed.frame.chambers if naming else None)
    return Arteries(
        labels=labels,
        centerlines=tuple(vessel.centerline for vessel in vessels),
        findings=findings_of(vessels, labels, dominance, naming.uncertain if naming else frozenset(), doubted),
        dominance=dominance,
        ostia=tuple(dict.fromkeys(ostia.values())),
        notes=(*graft_notes, *origins, *ending_notes(vessels), *assessability_notes(vessels)),
        lesions=tuple(lesion for vessel in vessels for lesion in vessel.lesions()) if read_lines else None,
        unreadable=tuple(stretch for vessel in vessels for stretch in vessel.unreadable()),
        stents=tuple(stretch for vessel in vessels for stretch in vessel.stents()),
    )
