"""Where a point lies on the heart, in the terms that the naming rules use.

The atrioventricular grooves form a ring round the long axis. The aortic root stands at its top and the crux at its
bottom; the RCA goes round it to the right and the circumflex to the left. The interventricular grooves run from the
top and the bottom of the ring to the apex. The chambers give all this where they are known; otherwise it is estimated
from the ostia and the course of the arteries.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from coronode.anatomy.chambers import Chambers
from coronode.anatomy.tree import NO_PARENT, Tree
from coronode.core.analysis import Side
from coronode.core.curves import across, norm, unit
from coronode.core.geometry import Floats, Point, Points
from coronode.core.segments import Structure

USUAL_AXIS = unit([0.6, -0.65, -0.45])  # The apex points to the left, the front and the feet.
HEADWARD = np.array([0.0, 0.0, 1.0])
RING_RADIUS_MM = 42.0
ROOT_TO_CENTRE_MM = 35.0
OSTIUM_TO_ROOT_MM = {Side.LEFT: -15.0, Side.RIGHT: 15.0}  # to the left
OSTIUM_TO_RING_MM = {Side.LEFT: 12.0, Side.RIGHT: 0.0}  # to the apex
OSTIUM_WEIGHT = 10  # in millimetres of artery
ROOT_FROM_CENTRE_MM = 5.0  # to the right
SEPTUM_FROM_CENTRE_MM = 5.0  # to the left
ATRIAL_SLACK_MM = 15.0  # An estimated ring may lie this far to the apex of the real one.
NEAR_APEX_MM = 60.0
USUAL_AXIS_WEIGHT_MM = 25.0  # The usual axis counts as much as a ring of points this wide.


@dataclass(frozen=True, eq=False)
class HeartFrame:
    centre: Point  # of the ring
    axis: Point  # to the apex
    up: Point  # away from the crux
    chambers: Chambers | None = None
    apex: Point | None = None

    @classmethod
    def from_chambers(cls, chambers: Chambers) -> Self:
        mitral = chambers.contact(Structure.LV, Structure.LA)
        tricuspid = chambers.contact(Structure.RV, Structure.RA)
        wall = chambers.surface(Structure.MYOCARDIUM if Structure.MYOCARDIUM in chambers.surfaces else Structure.LV)
        distances = norm(wall - mitral)
        apex = wall[distances >= np.quantile(distances, 0.98)].mean(axis=0)
        axis, centre = unit(apex - mitral), (mitral + tricuspid) / 2
        up = unit(np.cross(axis, mitral - tricuspid)) + unit(across(chambers.root.valve - centre, axis))
        return cls(centre, axis, unit(up), chambers, apex)

    @classmethod
    def from_ostia(cls, ostia: dict[Side, Point], ring: Points, lad: Points) -> Self:
        """At least one ostium is needed. `ring` and `lad` hold any points known to lie in those grooves."""
        tops = np.array([point + OSTIUM_TO_RING_MM[side] * USUAL_AXIS for side, point in ostia.items()])
        ring = np.vstack([np.repeat(tops, OSTIUM_WEIGHT, axis=0), ring])
        axis = _normal(ring)
        up = unit(across(HEADWARD, axis))
        leftward = np.cross(up, axis)
        root = np.mean([point + OSTIUM_TO_ROOT_MM[side] * leftward for side, point in ostia.items()], axis=0)
        centre = root - ROOT_TO_CENTRE_MM * up + ROOT_FROM_CENTRE_MM * leftward
        centre += np.median((ring - centre) @ axis) * axis
        if np.ptp(heights := (ring - centre) @ up) >= 1.5 * RING_RADIUS_MM:
            centre += (heights.min() + heights.max()) / 2 * up
        shifts = [0.0]
        if np.ptp(sideways := (ring - centre) @ leftward) >= 2 * RING_RADIUS_MM:
            shifts.append((sideways.min() + sideways.max()) / 2)
        if (near_apex := (lad - centre) @ axis >= NEAR_APEX_MM).any():
            shifts.append(float(np.mean((lad[near_apex] - centre) @ leftward)))
        return cls(centre + np.mean(shifts) * leftward, axis, up)

    @property
    def leftward(self) -> Point:
        return np.cross(self.up, self.axis)

    def degrees(self, points: Points) -> Floats:
        """Round the ring from its top: positive to the left, 180 at the crux."""
        offsets = points - self.centre
        return np.asarray(np.degrees(np.arctan2(offsets @ self.leftward, offsets @ self.up)))

    def along_mm(self, points: Points) -> Floats:
        return np.asarray((points - self.centre) @ self.axis)

    def apical_mm(self, points: Points) -> Floats:
        """From the atrioventricular groove; negative over the atria."""
        if self.chambers is None:
            return self.along_mm(points)
        to_atria = self.chambers.distance_mm(points, Structure.LA, Structure.RA)
        to_ventricles = self.chambers.distance_mm(points, Structure.MYOCARDIUM, Structure.LV, Structure.RV)
        return to_atria - to_ventricles

    def lateral_mm(self, points: Points) -> Floats:
        """From the interventricular groove; positive over the left ventricle."""
        if self.chambers is None:
            return np.asarray((points - self.centre) @ self.leftward - SEPTUM_FROM_CENTRE_MM)
        to_right = self.chambers.distance_mm(points, Structure.RV, Structure.PULMONARY_ARTERY)
        return to_right - self.chambers.distance_mm(points, Structure.MYOCARDIUM, Structure.LV)


def _normal(ring: Points) -> Point:
    """Of the plane through the points, drawn to the usual axis where they leave it open."""
    spread = np.cov(ring.T) - USUAL_AXIS_WEIGHT_MM**2 / 2 * np.outer(USUAL_AXIS, USUAL_AXIS)
    normal = np.linalg.eigh(spread)[1][:, 0]
    return np.asarray(normal * np.sign(normal @ USUAL_AXIS))


@dataclass(frozen=True, eq=False)
class Placed:
    """A tree on a heart: each node's position in the frame."""

    tree: Tree
    frame: HeartFrame

    @cached_property
    def degrees(self) -> Floats:
        return self.frame.degrees(self.tree.points)

    @cached_property
    def along_mm(self) -> Floats:
        return self.frame.along_mm(self.tree.points)

    @cached_property
    def height_mm(self) -> Floats:
        """Above the long axis; negative under the heart."""
        return np.asarray((self.tree.points - self.frame.centre) @ self.frame.up)

    @cached_property
    def apical_mm(self) -> Floats:
        return self.frame.apical_mm(self.tree.points)

    @cached_property
    def lateral_mm(self) -> Floats:
        return self.frame.lateral_mm(self.tree.points)

    @cached_property
    def leftward_steps_mm(self) -> Floats:
        """How far each step goes round the ring."""
        outward = unit(across(self.tree.points - self.frame.centre, self.frame.axis))
        return np.asarray((self.tree.steps * np.cross(outward, self.frame.axis)).sum(axis=1))

    @cached_property
    def off_ring_mm(self) -> Floats:
        slack = ATRIAL_SLACK_MM if self.frame.chambers is None else 0
        return np.maximum(np.maximum(self.apical_mm, -self.apical_mm - slack), 0)

    def gain(self, values: Floats) -> Floats:
        """The change from each node's parent."""
        return np.where(self.tree.parents == NO_PARENT, 0, values - values[self.tree.parents])
