"""Parallel slices of one reconstruction, in order, and the regular grid that holds them."""

import re
from collections.abc import Iterable
from functools import cached_property
from math import ceil

import numpy as np

from coronode.core.analysis import PassedOver
from coronode.core.geometry import Floats, Grid, Points
from coronode.series.attributes import Attributes
from coronode.series.frames import Frame
from coronode.series.limits import ROUNDING_MM, size_problem, spacing_problem
from coronode.series.phases import Phase
from coronode.series.scan import fingerprint

MIN_LENGTH_MM = 30.0
SHORTEST_HEART_SCAN_MM = 80.0
MAX_AXIAL_TILT_DEGREES = 35.0  # A gantry tilts by 30 at most.
MAX_GRID_ERROR_MM = 0.1  # Some scanners write positions with one decimal.
HOLE_STEPS = 1.6


class Stack:
    def __init__(self, frames: Iterable[Frame], is_ambiguous: bool = False) -> None:
        """`is_ambiguous`: other images lie at the same positions, and nothing says which belong together."""
        frames = list(frames)
        self.axes = axes_of(frames[0])
        self.frames = sorted(frames, key=lambda frame: float(frame.position @ self.axes[0]))
        self.is_ambiguous = is_ambiguous
        # Of each slice, from the first: along the normal, down a column, along a row.
        self.offsets_mm: Points = (np.array([f.position for f in self.frames]) - self.frames[0].position) @ self.axes.T
        self.steps_mm: Floats = np.diff(self.offsets_mm[:, 0])
        self.length_mm = float(self.offsets_mm[-1, 0])
        self.middle = self.frames[len(frames) // 2]

    @property
    def attributes(self) -> Attributes:
        return self.middle.attributes

    @property
    def phase(self) -> Phase:
        return self.middle.phase

    @property
    def label(self) -> str:
        return series_label(self.attributes, self.phase.label)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.frames)

    @cached_property
    def spacing_mm(self) -> float:
        """The usual step. SliceThickness is no guide, as slices may overlap."""
        median = np.quantile(self.steps_mm, 0.5, method="lower")
        return float(self.steps_mm[abs(self.steps_mm - median) <= 0.3 * median].mean())

    @property
    def thickness_mm(self) -> float:
        return max(self.spacing_mm, self.attributes.number("SliceThickness") or 0)

    @property
    def is_axial(self) -> bool:
        return bool(abs(self.axes[0, 2]) >= np.cos(np.radians(MAX_AXIAL_TILT_DEGREES)))

    @property
    def holes(self) -> list[int]:
        """The slices after which some are missing."""
        return np.flatnonzero(self.steps_mm > HOLE_STEPS * self.spacing_mm).tolist()

    @property
    def looks_whole(self) -> bool:
        """Nothing marks the end of a series, so more may still come."""
        return self.length_mm >= SHORTEST_HEART_SCAN_MM and not self.holes

    @cached_property
    def is_regular(self) -> bool:
        even = np.linspace(0, [self.length_mm, 0, 0], len(self.frames))
        return bool(abs(self.offsets_mm - even).max() <= min(MAX_GRID_ERROR_MM, 0.3 * self.spacing_mm))

    @cached_property
    def grid(self) -> Grid:
        """The slices' own grid, or for tilted or uneven ones the upright, even grid that holds them all."""
        first = self.frames[0]
        if self.is_regular:
            step_mm, start_mm, counts = self.length_mm / len(self.steps_mm), np.zeros(3), [len(self.frames), 0, 0]
        else:
            step_mm, start_mm = self.spacing_mm, self.offsets_mm.min(axis=0)
            spans = (np.ptp(self.offsets_mm, axis=0) - ROUNDING_MM) / (step_mm, *first.pixel_spacing)
            counts = [round(spans[0]) + 1, max(ceil(spans[1]), 0), max(ceil(spans[2]), 0)]
        affine = np.eye(4)
        affine[:3, :3] = self.axes.T * (step_mm, *first.pixel_spacing)
        affine[:3, 3] = first.position + start_mm @ self.axes
        return Grid((counts[0], first.shape[0] + counts[1], first.shape[1] + counts[2]), affine)

    @cached_property
    def problem(self) -> str | None:
        """Why the stack cannot be analysed, as far as its headers tell."""
        if len(self.frames) == 1:
            return "it is a single image"
        if too_coarse := spacing_problem(self.spacing_mm):
            return too_coarse
        if self.length_mm < MIN_LENGTH_MM:
            return f"its {len(self.frames)} slices cover only {self.length_mm:.0f} mm, too little for a heart"
        return size_problem(self.grid.shape) or size_problem((len(self.frames), *self.middle.shape))

    def passed_over(self, reason: str) -> PassedOver:
        return PassedOver(self.middle.file.series_uid, self.label, reason)


def axes_of(frame: Frame) -> Floats:
    """Rows of unit vectors at exact right angles: the normal, down a column, along a row."""
    along = frame.orientation[:3] / np.linalg.norm(frame.orientation[:3])
    normal = np.cross(along, frame.orientation[3:])
    normal /= np.linalg.norm(normal)
    return np.array([normal, np.cross(normal, along), along])


def series_label(attributes: Attributes, phase: str | None = None) -> str:
    """Such as: series 5 "Coronary CTA" at 75%."""
    number, description = attributes.number("SeriesNumber"), printable(attributes.text("SeriesDescription"))
    parts = [
        "unnumbered series" if number is None else f"series {number:.0f}",
        f'"{description}"' if description else "",
        f"at {phase}" if phase else "",
    ]
    return " ".join(filter(None, parts))


def without_description(label: str) -> str:
    """For messages that are logged: a description is free text, and may name the patient."""
    return re.sub(' ".*"', "", label)


def printable(text: str) -> str:
    """One line, without the control characters that would act on a terminal or a log."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
