"""Coronode: named coronary segments from a CT angiogram."""

from typing import TYPE_CHECKING, Any

from coronode.core.refusal import Refusal

if TYPE_CHECKING:
    from coronode.pipeline.api import analyze, segments_image, to_report

__version__ = "0.2.0"
__all__ = ["Refusal", "__version__", "analyze", "segments_image", "to_report"]


def __getattr__(name: str) -> Any:
    """Imports the API on first use, so that the receiver and `coronode --help` never load it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from coronode.pipeline import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
