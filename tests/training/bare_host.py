"""`python -m coronode.training` where only the five libraries, and what they require, are installed."""

import re
import runpy
import sys
from importlib import metadata

LIBRARIES = ("torch", "numpy", "scipy", "scikit-image", "safetensors")


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def with_requirements(name):
    try:
        wanted = [re.match(r"[\w.-]+", each)[0] for each in metadata.requires(name) or () if "extra" not in each]
    except metadata.PackageNotFoundError:
        return set()
    return {canonical(name)}.union(*map(with_requirements, wanted))


if __name__ == "__main__":
    installed = {"coronode"}.union(*map(with_requirements, LIBRARIES))
    for module, owners in metadata.packages_distributions().items():
        if installed.isdisjoint(map(canonical, owners)) and module not in sys.stdlib_module_names:
            sys.modules[module] = None  # Importing it now fails.
    assert all(sys.modules[name] is None for name in ("SimpleITK", "pydicom", "matplotlib", "typer", "rich", "monai"))
    runpy.run_module("coronode.training", run_name="__main__")
