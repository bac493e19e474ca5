"""From voxels to centerlines: cheapest paths that keep to the middle of the vessel.

Paths from one source never close a loop, and a bump too small to be a branch is never traced.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from coronode.anatomy.tree import HEADING_NODES, NODE_SPACING_MM, Flags, Nodes, Tree
from coronode.core.curves import norm, resample, smooth, unit
from coronode.core.geometry import Floats, Grid, Indices, Point, Points

MIN_PIECE_MM3 = 4.0
MAX_PIECES = 200  # The rest are specks, and would cost time by their square.
MAX_NODES = 5000  # A whole coronary tree has about 1000. The longest branches are traced first.
SPUR_RADII = 1.5  # A branch reaches farther from its parent's axis than this many radii,
SPUR_MM = 1.5  # plus this.
CAP_RADII = 1.5  # From the middle of a blunt end to its rim is the square root of two.
SMOOTHING_NODES = 1.5
CALIBRE_NODES = 15
CORNER_REACH_MM = 7.0
MIN_CORNER_MM = 2.3  # to the centroid of what is in reach; at a right angle it is 2.5

NEIGHBOURS = np.array([offset for offset in product((-1, 0, 1), repeat=3) if offset > (0, 0, 0)])
FACES = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


@dataclass(frozen=True, eq=False)
class Ends:
    """The free ends of a piece."""

    nodes: Nodes
    points: Points
    inward: Points
    calibres_mm: Floats


@dataclass(frozen=True, eq=False)
class Piece:
    """Voxels that touch one another."""

    points: Points
    depths_mm: Floats
    costs: sparse.csr_array

    @cached_property
    def _finder(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    @cached_property
    def outline(self) -> Tree:
        """The centerlines from an arbitrary end, for use until it is known where blood enters."""
        deepest = int(self.depths_mm.argmax())
        farthest = csgraph.breadth_first_order(self.costs, deepest, return_predecessors=False)[-1]
        return self.trace(np.array([farthest]), from_rim=True)

    @cached_property
    def length_mm(self) -> float:
        return float(self.outline.steps_mm.sum())

    @cached_property
    def ends(self) -> Ends:
        tree = self.outline
        runs = [tree.onward(0), *(tree.path(leaf)[::-1] for leaf in tree.leaves)]
        nodes = np.array([run[0] for run in runs])
        inner = tree.points[[run[:HEADING_NODES][-1] for run in runs]]
        calibres = [2 * tree.radii[run[:CALIBRE_NODES]].mean() for run in runs]
        return Ends(nodes, tree.points[nodes], unit(inner - tree.points[nodes]), np.array(calibres))

    @cached_property
    def inlets(self) -> Ends:
        """The ends and the sharp corners: a vessel that resumes at a fork has no end there."""
        tree, ends = self.outline, self.ends
        near = KDTree(tree.points).query_ball_point(tree.points, CORNER_REACH_MM)
        firsts, members = np.cumsum([0, *map(len, near)]), np.concatenate(near)
        ahead = np.add.reduceat(tree.points[members], firsts[:-1]) / np.diff(firsts)[:, None] - tree.points
        sharpness = norm(ahead)
        sharpness[ends.nodes] = np.inf
        is_sharpest = sharpness >= np.maximum.reduceat(sharpness[members], firsts[:-1])
        corners = np.flatnonzero(is_sharpest & (sharpness >= MIN_CORNER_MM) & np.isfinite(sharpness))
        nodes = np.r_[ends.nodes, corners]
        inward = np.vstack([ends.inward, unit(ahead[corners])])
        return Ends(nodes, tree.points[nodes], inward, np.r_[ends.calibres_mm, 2 * tree.radii[corners]])

    def voxel_at(self, point: Point) -> int:
        return int(self._finder.query(point)[1])

    def trace(self, sources: Nodes, from_rim: bool = False) -> Tree:
        """Take the cheapest path to the farthest voxel that no centerline covers yet, until none is left."""
        _, previous, _ = csgraph.dijkstra(self.costs, indices=sources, return_predecessors=True, min_only=True)
        remoteness = np.where(self.depths_mm > 0, _path_lengths(self.points, previous), -1)
        traced = np.zeros(len(self.points), bool)
        tree = Tree.empty()
        while remoteness.max() >= 0 and len(tree) < MAX_NODES:
            voxels = _walk_back(int(remoteness.argmax()), previous, traced)
            remoteness[voxels] = -1
            remoteness[self._within(voxels, SPUR_RADII * self.depths_mm[voxels] + SPUR_MM)] = -1
            is_trunk = previous[voxels[0]] < 0
            traced[voxels] = traced[self._within(voxels, self.depths_mm[voxels])] = True
            voxels = self._without_cap(voxels)
            branch = self._centerline(self._without_cap(voxels[::-1])[::-1] if is_trunk and from_rim else voxels)
            tree = tree.with_branch(branch) if is_trunk else _attach(tree, branch)
        return tree

    def _within(self, voxels: Nodes, reach_mm: Floats) -> Nodes:
        return np.concatenate(self._finder.query_ball_point(self.points[voxels], reach_mm, return_sorted=False))

    def _without_cap(self, voxels: Nodes) -> Nodes:
        """The farthest voxel lies on the rim; the axis ends at the centre of the last ball that fits."""
        in_cap = norm(self.points[voxels] - self.points[voxels[-1]]) <= CAP_RADII * self.depths_mm[voxels]
        return voxels[: max(int(in_cap.argmax()), 1) + 1]

    def _centerline(self, voxels: Nodes) -> Tree:
        rows = resample(np.c_[self.points[voxels], self.depths_mm[voxels]], NODE_SPACING_MM)
        return Tree.chain(smooth(rows[:, :3], SMOOTHING_NODES), rows[:, 3])


def split_into_pieces(indices: Indices, grid: Grid) -> list[Piece]:
    """Largest first. Voxels are ordered by where they lie in the patient, so the axis order cannot break a tie."""
    if not len(indices):
        return []
    points = grid.to_patient(indices).round(4)
    order = np.lexsort(points.T)
    indices, points = indices[order], points[order]
    lattice = _Lattice(indices)
    depths = _depths(lattice, points, grid)
    costs = _step_costs(lattice, points, depths)
    _, labels = csgraph.connected_components(costs, directed=False)
    order = np.argsort(labels, kind="stable")
    points, depths, costs = points[order], depths[order], costs[order][:, order]
    pieces = [
        Piece(points[start:stop], depths[start:stop], costs[start:stop, start:stop])
        for start, stop in pairwise(np.r_[0, np.cumsum(np.bincount(labels))])
        if (stop - start) * grid.voxel_mm3 >= MIN_PIECE_MM3
    ]
    return sorted(pieces, key=lambda piece: -len(piece.points))[:MAX_PIECES]


class _Lattice:
    """Finds a voxel's neighbours without a dense array."""

    def __init__(self, indices: Indices) -> None:
        self.indices = indices
        _, rows, columns = np.ptp(indices, axis=0) + 3
        self._strides = np.array([rows * columns, columns, 1])
        keys = indices @ self._strides
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def neighbours(self, offset: Indices) -> tuple[Nodes, Nodes]:
        """The voxels that have a neighbour at this offset, and those neighbours."""
        wanted = self._keys + offset @ self._strides
        places = np.minimum(np.searchsorted(self._keys, wanted), len(wanted) - 1)
        found = self._keys[places] == wanted
        return self._order[found], self._order[places[found]]


def _depths(lattice: _Lattice, points: Points, grid: Grid) -> Floats:
    """How far each voxel is from the nearest open face."""
    walls = [np.delete(lattice.indices, lattice.neighbours(face)[0], axis=0) + face / 2 for face in FACES]
    depths = KDTree(grid.to_patient(np.vstack(walls)).round(4), balanced_tree=False).query(points)[0]
    return np.asarray(depths.round(3))


def _step_costs(lattice: _Lattice, points: Points, depths: Floats) -> sparse.csr_array:
    first, second = np.hstack([lattice.neighbours(offset) for offset in NEIGHBOURS])
    resistance = depths**-2
    costs = norm(points[first] - points[second]) * (resistance[first] + resistance[second])
    one_way = sparse.csr_array((costs, (first.astype(np.int32), second.astype(np.int32))), shape=(len(points),) * 2)
    return one_way + one_way.T


def _path_lengths(points: Points, previous: Nodes) -> Floats:
    """The length of each voxel's path, summed in strides that double."""
    above = np.where(previous < 0, np.arange(len(points)), previous)
    lengths = norm(points - points[above])
    while (above != above[above]).any():
        lengths, above = lengths + lengths[above], above[above]
    return lengths


def _walk_back(tip: int, previous: Nodes, traced: Flags) -> Nodes:
    """The path to a tip from its source, or from where it leaves what is already traced."""
    voxels = [tip]
    while (voxel := previous[voxels[-1]]) >= 0 and not traced[voxel]:
        voxels.append(voxel)
    return np.array(voxels[::-1])


def _attach(tree: Tree, branch: Tree) -> Tree:
    """Hang a branch, known only from its parent's wall on, from where its axis meets the parent's."""
    start = branch.points[0]
    backward = unit(start - branch.points[:HEADING_NODES][-1])
    offsets = tree.points - start
    off_axis = norm(offsets - np.maximum(offsets @ backward, 0)[:, None] * backward)
    at = int((off_axis + 0.4 * norm(offsets)).argmin())
    link = resample(np.array([tree.points[at], start]), NODE_SPACING_MM)[1:-1]
    radii = np.r_[np.full(len(link), branch.radii[0]), branch.radii]
    return tree.with_branch(Tree.chain(np.vstack([link, branch.points]), radii), at)
