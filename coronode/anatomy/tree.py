"""Centerline trees, with a node about every millimetre."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from coronode.core.curves import norm, resample, unit
from coronode.core.geometry import Floats, Point, Points

Nodes = NDArray[np.intp]
Flags = NDArray[np.bool_]

NO_PARENT = -1
NODE_SPACING_MM = 1.0
HEADING_NODES = 6
MIN_OPEN_RADIUS_MM = 0.5


@dataclass(frozen=True, eq=False)
class Tree:
    """One or more rooted trees. A node always comes after its parent."""

    points: Points
    radii: Floats  # 0 in a joined stretch
    parents: Nodes

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty((0, 3)), np.empty(0), np.empty(0, np.intp))

    @classmethod
    def chain(cls, points: Points, radii: Floats) -> Self:
        return cls(points, radii, np.arange(len(points)) - 1)

    def __len__(self) -> int:
        return len(self.points)

    def with_branch(self, branch: "Tree", at: int = NO_PARENT) -> "Tree":
        """Its nodes follow ours, and its roots hang from the node `at`."""
        parents = np.where(branch.parents == NO_PARENT, at, branch.parents + len(self))
        return Tree(
            np.vstack([self.points, branch.points]), np.r_[self.radii, branch.radii], np.r_[self.parents, parents]
        )

    def led_in(self, starts: dict[int, Point]) -> "Tree":
        """With a straight way, that has no lumen yet, from a new start to each of these roots."""
        ways, ends = Tree.empty(), []
        for root, start in starts.items():
            way = resample(np.array([start, self.points[root]]), NODE_SPACING_MM)[:-1]
            ways = ways.with_branch(Tree.chain(way, np.zeros(len(way))))
            ends.append(len(ways) - 1)
        whole = ways.with_branch(self)
        whole.parents[[len(ways) + root for root in starts]] = ends
        return whole

    def without(self, unwanted: Flags) -> "Tree":
        """Everything beyond an unwanted node goes too."""
        kept = ~self.at_or_beyond(unwanted)
        renumbered = np.r_[np.cumsum(kept) - 1, NO_PARENT]
        return Tree(self.points[kept], self.radii[kept], renumbered[self.parents[kept]])

    @cached_property
    def is_fork(self) -> Flags:
        return np.bincount(self.parents + 1, minlength=len(self) + 1)[1:] > 1

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in range(len(self) + 1)]  # The spare list takes the roots.
        for node, parent in enumerate(self.parents.tolist()):
            children[parent].append(node)
        return children[:-1]

    @cached_property
    def roots(self) -> Nodes:
        return np.flatnonzero(self.parents == NO_PARENT)

    @cached_property
    def leaves(self) -> Nodes:
        return np.setdiff1d(np.arange(len(self)), self.parents)

    @cached_property
    def steps(self) -> Points:
        """The way to each node from its parent."""
        return np.where((self.parents == NO_PARENT)[:, None], 0, self.points - self.points[self.parents])

    @cached_property
    def steps_mm(self) -> Floats:
        return norm(self.steps)

    @cached_property
    def from_root_mm(self) -> Floats:
        return self.sum_from_root(self.steps_mm)

    @cached_property
    def downstream_mm3(self) -> Floats:
        """Roughly the volume of all the vessels that each node feeds."""
        return self.sum_downstream(np.pi * self.radii**2 * self.steps_mm)

    @cached_property
    def gap_steps_mm(self) -> Floats:
        """The steps that have no lumen to speak of."""
        return np.asarray(self.steps_mm * (self.radii < MIN_OPEN_RADIUS_MM))

    def sum_from_root(self, values: Floats) -> Floats:
        totals = [*values.tolist(), 0.0]
        for node, parent in enumerate(self.parents.tolist()):
            totals[node] += totals[parent]
        return np.array(totals[:-1])

    def at_or_beyond(self, marked: Flags) -> Flags:
        return self.sum_from_root(marked.astype(float)) > 0

    def max_from_root(self, values: Floats) -> Floats:
        peaks = [*values.tolist(), -np.inf]
        for node, parent in enumerate(self.parents.tolist()):
            peaks[node] = max(peaks[node], peaks[parent])
        return np.array(peaks[:-1])

    def best_run_to(self, values: Floats) -> Floats:
        """The greatest sum over a stretch that ends at each node."""
        totals = [*values.tolist(), 0.0]
        for node, parent in enumerate(self.parents.tolist()):
            totals[node] += max(totals[parent], 0)
        return np.array(totals[:-1])

    def sum_downstream(self, values: Floats) -> Floats:
        totals = [*values.tolist(), 0.0]
        for node, parent in reversed(list(enumerate(self.parents.tolist()))):
            totals[parent] += totals[node]
        return np.array(totals[:-1])

    def best_paths(self, gains: Floats, least: float) -> Iterator[Nodes]:
        """The path from a root that gains most, then the best that leaves those given so far, and so on."""
        totals, successors = gains.tolist(), [NO_PARENT] * len(self)
        ahead = [0.0] * len(self)
        for node, parent in reversed(list(enumerate(self.parents.tolist()))):
            totals[node] += ahead[node]
            if parent != NO_PARENT and totals[node] > ahead[parent]:
                ahead[parent], successors[parent] = totals[node], node
        waiting = sorted((-totals[root], root) for root in self.roots.tolist())
        while waiting and -waiting[0][0] >= least:
            path = [heapq.heappop(waiting)[1]]
            while successors[path[-1]] != NO_PARENT:
                path.append(successors[path[-1]])
            for first in self.side_branches(np.array(path)):
                heapq.heappush(waiting, (-totals[first], first))
            yield np.array(path)

    def best_part(self, gains: Floats, least: float) -> "Tree":
        """The best paths together. Gains are for each millimetre."""
        kept = np.concatenate([np.empty(0, np.intp), *self.best_paths(gains * self.steps_mm, least)])
        return self.without(~np.isin(np.arange(len(self)), kept))

    def path(self, node: int) -> Nodes:
        """From the root to the node."""
        nodes = [node]
        while (node := self.parents[node]) != NO_PARENT:
            nodes.append(node)
        return np.array(nodes[::-1])

    def onward(self, node: int) -> Nodes:
        """From the node to a tip, always by the branch that feeds the most."""
        nodes = [node]
        while children := self.children[nodes[-1]]:
            nodes.append(max(children, key=self.downstream_mm3.__getitem__))
        return np.array(nodes)

    def side_branches(self, nodes: Nodes) -> list[int]:
        """The first node of each branch that leaves a path, in the path's order."""
        on_path = set(nodes.tolist())
        return [child for node in nodes for child in self.children[node] if child not in on_path]

    def heading(self, node: int) -> Point:
        """The direction in which blood arrives at a node, or leaves a root."""
        is_root = self.parents[node] == NO_PARENT
        nodes = self.onward(node)[:HEADING_NODES] if is_root else self.path(node)[-HEADING_NODES:]
        return unit(self.points[nodes[-1]] - self.points[nodes[0]])
