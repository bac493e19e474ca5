"""The arteries of a scan: of all that the search proposes, the set of paths that the judge scores best."""

from dataclasses import dataclass, replace

import numpy as np

from coronode.anatomy.field import Field
from coronode.anatomy.proposal import Proposal, Search
from coronode.anatomy.sections import with_lumen_radii
from coronode.anatomy.tree import MIN_OPEN_RADIUS_MM, Tree
from coronode.core.curves import ramp
from coronode.core.geometry import Floats
from coronode.core.lumen import Judge

# The overlay stops at about a millimetre: finer twigs are how a path gets from an artery into a vein.
# CT shows the size of so small a vessel by its contrast alone. A large one is dim only where it is smeared or blocked.
THINNEST_CONTRASTS = (0.05, 0.22)  # of the aorta's HU, above what a crest of noise has
LARGE_ARTERY_MM = (1.7, 2.3)
EVEN_CHANCE = 0.5  # A millimetre with this chance neither adds to a path's score nor takes from it.
LEAST_SCORE = 3.0
DOUBTFUL_CHANCE = 0.15


@dataclass(frozen=True, eq=False)
class Traced:
    tree: Tree
    doubtful: Tree  # the same, with the branches that may be arteries but were left out


def chances_of(proposal: Proposal, judge: Judge, noise: float) -> Floats:
    """That each node lies in a coronary artery about a millimetre wide or more, by all the paths through it."""
    nodes = np.concatenate(proposal.paths)
    chances, diameters = np.concatenate(judge([proposal.evidence[path] for path in proposal.paths])).T
    contrasts = proposal.contrasts[nodes] - noise
    is_wide = np.maximum(ramp(contrasts, *THINNEST_CONTRASTS), ramp(diameters, *LARGE_ARTERY_MM))
    return np.asarray(np.bincount(nodes, chances * is_wide) / np.bincount(nodes))


def trace_scan(search: Search, judge: Judge, lumen: Field, noise: float) -> Traced:
    """A weak stretch is crossed only if what follows pays for it. `noise` is a share of the aorta's HU."""
    proposal = search.propose()
    if len(proposal.tree):
        accepted = proposal.tree.best_part(chances_of(proposal, judge, noise) - EVEN_CHANCE, LEAST_SCORE)
        proposal = search.propose_beyond(accepted)
    tree = proposal.tree
    if not len(tree):
        return Traced(tree, tree)
    chances = chances_of(proposal, judge, noise)
    # A lumen too faint for the map to outline is no gap.
    tree = replace(
        tree, radii=np.maximum(with_lumen_radii(tree, lumen).radii, MIN_OPEN_RADIUS_MM * (chances >= EVEN_CHANCE))
    )
    return Traced(*(tree.best_part(chances - even, LEAST_SCORE) for even in (EVEN_CHANCE, DOUBTFUL_CHANCE)))
