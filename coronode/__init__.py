"""Coronode: named coronary segments from a CT angiogram."""

__version__ = "0.1.0"
