"""The ways to store a segmentation, of which each destination chooses one."""

from enum import StrEnum


class SegForm(StrEnum):
    BINARY = "binary"  # one frame for each segment on each slice that it touches
    BINARY_ALL_FRAMES = "binary-all-frames"  # empty frames too, for older viewers
    LABELMAP = "labelmap"  # smallest, but a class of its own that many archives refuse
