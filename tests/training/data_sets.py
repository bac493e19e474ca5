"""Labelled scans, written as the public data sets and other tools write them."""

import json
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from coronode.core.geometry import Grid, Volume


def write(volume, path):
    """With plain SimpleITK, not with the product's writer."""
    image, grid = sitk.GetImageFromArray(volume.voxels), volume.grid
    image.SetSpacing(grid.spacing[::-1].tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing)[:, ::-1].ravel().tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = path.with_name(path.name.replace(".img", "_img"))  # ITK takes ".img" for the Analyze format
    sitk.WriteImage(image, str(plain))
    plain.rename(path)


def mask(labels, dtype=np.uint8):
    return replace(labels, voxels=(labels.voxels > 0).astype(dtype))


def image_cas(folder, number, ct, label, suffix=".nii.gz"):
    write(ct, folder / f"{number}.img{suffix}")
    write(label, folder / f"{number}.label{suffix}")


def asoca(folder, case, ct, label):
    write(ct, folder / case.split("_")[0] / "CTCA" / f"{case}.nrrd")
    write(label, folder / case.split("_")[0] / "Annotations" / f"{case}.nrrd")


def nn_unet(folder, case, ct, label, part="Tr", names=None):
    write(ct, folder / f"images{part}" / f"{case}_0000.nii")
    write(label, folder / f"labels{part}" / f"{case}.nii")
    if names:
        (folder / "dataset.json").write_text(json.dumps({"labels": names}))


def sketch(values=(1,)):
    """A small CT, and a label with a bar for each value."""
    grid = Grid.axial((60, 13, 15), (1.0, 0.5, 0.7), (-20.0, 10.0, -100.0))
    label = np.zeros(grid.shape, np.int16)
    for place, value in enumerate(values):
        label[3 + 6 * place : 8 + 6 * place, 2:5, 3 + place : 6 + place] = value
    hu = np.random.default_rng(0).integers(-100, 500, grid.shape, np.int16)
    return Volume(hu, grid), Volume(label, grid)


def card(folder, task):
    return json.loads((folder / f"{task}.json").read_text())
