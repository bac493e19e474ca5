"""The files that `coronode run` and `coronode label` write."""

import os
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from pathlib import Path

from pydicom import Dataset

from coronode.core.analysis import Analysis
from coronode.dicom_out.identity import Identity
from coronode.dicom_out.labels import ARTERIES, CHAMBERS
from coronode.files.folder import check_folder, replacing
from coronode.files.itk_images import resampled, to_image, write_image
from coronode.files.itk_snap import write_label_descriptions
from coronode.files.mesh import write_mesh
from coronode.files.report import write_report
from coronode.files.slicer import write_segmentation
from coronode.files.vtk import write_centerline, write_tree
from coronode.pictures.picture import Picture
from coronode.series.scan import Scan

REPORT_FILE, PREVIEW_FILE, SEG_FILE, SR_FILE = "report.json", "preview.png", "seg.dcm", "sr.dcm"
PICTURES_FOLDER, REFORMATS_FOLDER = "pictures", "reformats"
MASK_FILES = [f"{name}{suffix}" for name in ("segments", "heart") for suffix in (".nii.gz", ".seg.nrrd")]


class Pictures(Enum):
    NONE = auto()
    PNG = auto()
    DICOM_TOO = auto()


def check_output_folder(folder: Path, has_scan: bool, inputs: Iterable[Path]) -> None:
    """Before the analysis, so that no work is lost."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"{folder} cannot be written: {nearest} is no folder that this user may write in.")
    check_folder(folder, _command(has_scan), inputs, [*MASK_FILES, SEG_FILE] if has_scan else MASK_FILES)


def write_outputs(
    analysis: Analysis,
    folder: Path,
    scan: Scan | None = None,
    pictures: Pictures = Pictures.PNG,
    identity: Identity | None = None,
    inputs: Collection[Path] = (),
) -> None:
    """All of the files or none, in place of an earlier run's. A mask that was only named has no scan."""
    identity = identity or Identity()
    with replacing(folder, REPORT_FILE, _command(bool(scan)), inputs) as staging, ThreadPoolExecutor(1) as meanwhile:
        pending = [meanwhile.submit(_write_volumes, analysis, staging)]  # ITK and Pillow let other threads run.
        _write_geometry(analysis, staging)
        write_report(analysis, staging / REPORT_FILE)
        if pictures is not Pictures.NONE:
            drawn = _draw_pictures(analysis, scan, identity if pictures is Pictures.DICOM_TOO else None, staging)
            pending += [meanwhile.submit(picture.save, path) for path, picture in drawn.items()]
        if scan and scan.slices:
            _write_seg_and_sr(analysis, scan, identity, staging)
        for work in pending:
            work.result()


def _command(has_scan: bool) -> str:
    return "run" if has_scan else "label"


def _caption(analysis: Analysis) -> str:
    """For the files that have room for one line. NIfTI has for 79 characters."""
    supplied = f", from supplied {analysis.supplied}" if analysis.supplied else ""
    return f"Coronode{supplied}. Not a certified medical device."


def _write_volumes(analysis: Analysis, folder: Path) -> None:
    labels = analysis.arteries.labels
    for name, subject in ("segments", ARTERIES), ("heart", CHAMBERS):
        if subject is ARTERIES:
            image = to_image(labels.dense())
        elif analysis.heart is not None:
            image = resampled(analysis.heart, labels.grid)
        else:
            continue
        image.SetMetaData("ITK_FileNotes", _caption(analysis))
        write_image(image, folder / f"{name}.nii.gz")
        write_segmentation(image, subject.labels, _caption(analysis), folder / f"{name}.seg.nrrd")
        write_label_descriptions(subject.labels, _caption(analysis), folder / f"{name}.labels.txt")


def _write_geometry(analysis: Analysis, folder: Path) -> None:
    arteries, caption = analysis.arteries, _caption(analysis)
    (folder / "centerlines").mkdir()
    for line in arteries.centerlines:
        write_centerline(line, caption, folder / "centerlines" / f"{line.vessel}.vtk")
    if arteries.centerlines:
        write_tree(arteries.centerlines, caption, folder / "tree.vtk")
    if len(arteries.labels.values):
        write_mesh(arteries.labels, caption, folder / "segments.ply")


def _draw_pictures(
    analysis: Analysis, scan: Scan | None, identity: Identity | None, folder: Path
) -> dict[Path, Picture]:
    """Each by where it belongs. With an identity, they are written as DICOM at once."""
    from coronode.pictures.preview import draw_preview

    preview = {folder / PREVIEW_FILE: draw_preview(analysis)}
    if scan is None:
        return preview
    from coronode.pictures.pages import draw_pages  # Naming a mask starts faster without these.

    pages = draw_pages(analysis, scan.ct)
    (folder / PICTURES_FOLDER).mkdir()
    if identity and scan.slices:
        from coronode.dicom_out.capture import build_captures
        from coronode.dicom_out.reformats import build_reformats

        _save_numbered(build_captures(pages, analysis, scan, identity), folder / PICTURES_FOLDER)
        _save_numbered(build_reformats(analysis, scan, identity), folder / REFORMATS_FOLDER)
    return preview | {folder / PICTURES_FOLDER / f"{picture.name}.png": picture for picture in pages}


def _write_seg_and_sr(analysis: Analysis, scan: Scan, identity: Identity, folder: Path) -> None:
    from coronode.dicom_out.seg import build_seg
    from coronode.dicom_out.sr import build_sr

    seg = build_seg(analysis, scan, identity)
    if seg is not None:
        seg.save_as(folder / SEG_FILE, enforce_file_format=True)
    build_sr(analysis, scan, identity, seg).save_as(folder / SR_FILE, enforce_file_format=True)


def _save_numbered(datasets: Iterable[Dataset], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number, dataset in enumerate(datasets, start=1):
        dataset.save_as(folder / f"{number:03}.dcm", enforce_file_format=True)
