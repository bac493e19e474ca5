"""The folder that holds received images and finished results.

    studies/<study>/images/   CT images
    studies/<study>/other/    all other objects, which are held and never used
    results/<study>/<key>/    one result
    incoming/                 objects that are still arriving, and folders that are being deleted
    database/  locks/

Studies and files are named by digests, so no UID or patient ID ever becomes a path.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from coronode.config.loading import SetupError

FORMAT = 1
NAME_LENGTH = 16  # hexadecimal digits
PRIVATE = 0o700


class Stamp(NamedTuple):
    """Changes with every image that a study receives, be it new or sent again."""

    images: int
    changed_ns: int

    def __str__(self) -> str:
        return f"{self.images}@{self.changed_ns}"


def name_for(*identifiers: str) -> str:
    return sha256("\0".join(identifiers).encode(errors="replace")).hexdigest()[:NAME_LENGTH]


def sync(path: Path) -> None:
    """Flushes a file, or the names in a folder, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_durably(folder: Path) -> None:
    if not folder.is_dir():
        make_durably(folder.parent)
        folder.mkdir(PRIVATE, exist_ok=True)
        sync(folder.parent)


class Spool:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.incoming = root / "incoming"
        self.database = root / "database"

    def prepare(self) -> None:
        """Makes a new spool, or checks the version of one that exists."""
        try:
            make_durably(self.root)
            versions = {path.name for path in self.root.glob("spool-format-*")}
            if versions - {own := f"spool-format-{FORMAT}"}:
                raise SetupError(f"{self.root} was written by another version of Coronode: {min(versions - {own})}.")
            (self.root / own).touch()
            for name in "studies", "results", "incoming", "database", "locks":
                make_durably(self.root / name)
                (self.root / name).chmod(PRIVATE)
        except OSError as error:
            raise SetupError(f"The data folder {self.root} cannot be used: {error.strerror}.") from None

    @contextmanager
    def claim(self, role: str) -> Iterator[None]:
        """One process at a time has a role. The system frees the claim of one that dies."""
        with (self.root / "locks" / name_for(role)).open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(f"Another {role} is already using {self.root}.") from None
            yield

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def studies(self) -> list[str]:
        return [folder.name for folder in (self.root / "studies").iterdir() if folder.is_dir()]

    def study_folder(self, study: str) -> Path:
        return self.root / "studies" / study

    def results_folder(self, study: str) -> Path:
        return self.root / "results" / study

    def place(self, study: str, instance_uid: str, is_ct: bool) -> Path:
        return self.study_folder(study) / ("images" if is_ct else "other") / f"{name_for(instance_uid)}.dcm"

    def images(self, study: str) -> list[Path]:
        return sorted((self.study_folder(study) / "images").glob("*.dcm"))

    def instances(self, study: str) -> Iterator[Path]:
        """The images first."""
        for name in "images", "other":
            yield from (self.study_folder(study) / name).glob("*.dcm")

    def stamp(self, study: str) -> Stamp:
        folder = self.study_folder(study) / "images"
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            changed_ns = folder.stat().st_mtime_ns
            return Stamp(sum(1 for _ in entries), changed_ns)
        return Stamp(0, 0)

    def set_aside(self, folder: Path) -> Path:
        """Takes a folder out of the spool in one step, and says where it lies until it is deleted."""
        trash = self.incoming / uuid4().hex
        with suppress(FileNotFoundError):
            folder.rename(trash)
        return trash

    def sweep(self) -> None:
        """Deletes what a receiver that died has left half done."""
        shutil.rmtree(self.incoming)
        make_durably(self.incoming)
