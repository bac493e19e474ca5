"""Generated contrast chest CT with its truth. Nothing in it comes from a patient."""

from coronode.training.phantoms.phantom import Phantom, generate
from coronode.training.phantoms.traits import Graft, LeftOrigin, Lesion, Traits

__all__ = ["Graft", "LeftOrigin", "Lesion", "Phantom", "Traits", "generate"]
