"""A node as a process of its own, and the studies that the tests send to it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import pydicom
from pydicom.uid import generate_uid
from pynetdicom import AE, AllStoragePresentationContexts, evt

from coronode.config.loading import load_settings
from coronode.node.admin import Admin
from coronode.series.writing import ct_datasets, write_datasets
from tests import peers
from tests.node.quick import tiny_ct

REPOSITORY = Path(__file__).parents[2]
REAL = [Path(sys.executable).with_name("coronode")]
QUICK = [sys.executable, "-m", "tests.node.quick"]
UNGATED = {
    "NominalPercentageOfCardiacPhase": None,
    "ScanOptions": "HELICAL MODE",
    "StudyDescription": "CT chest",
    "SeriesDescription": "Chest 1.0",
    "BodyPartExamined": "CHEST",
}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value, default=str)


class Case:
    """One study. Each call of `series` adds to it."""

    def __init__(self, folder, ct=None, **attributes):
        self.ct = ct or tiny_ct()
        self.accession = uuid4().hex[:12].upper()
        self.folder = folder / self.accession
        self.uid = attributes.get("StudyInstanceUID") or generate_uid()
        self.attributes = {"StudyInstanceUID": self.uid, "AccessionNumber": self.accession, **attributes}

    def datasets(self, ct=None, **attributes):
        return ct_datasets(ct or self.ct, **{**self.attributes, **attributes})

    def write(self, datasets):
        return write_datasets(datasets, self.folder)

    def series(self, ct=None, **attributes):
        return self.write(self.datasets(ct, **attributes))

    def received(self, pacs, modality):
        """Oldest revision first."""
        found = (pydicom.dcmread(path) for path in pacs.files(modality))
        return sorted((each for each in found if self._is_its(each)), key=lambda d: d.SeriesDescription)

    def _is_its(self, dataset):
        """Cases that share a study tell their objects apart by the Patient ID."""
        is_in_study = dataset.StudyInstanceUID == self.uid
        return is_in_study and self.attributes.get("PatientID", dataset.PatientID) == dataset.PatientID


def _children(parent, word):
    with suppress(OSError):
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            for pid in children.read_text().split():
                if word in Path(f"/proc/{pid}/cmdline").read_bytes():
                    yield int(pid)


class Process:
    def __init__(self, command_line, log):
        self.command_line, self.environment, self._log, self.popen = command_line, {}, log, None

    def start(self):
        with self._log.open("a") as log:
            command = ["setpriv", "--pdeathsig", "KILL", *map(str, self.command_line)]  # It dies with the test run.
            self.popen = subprocess.Popen(
                command, cwd=REPOSITORY, env=os.environ | self.environment, stdout=log, stderr=log
            )

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(peers.DEADLINE_S)

    @property
    def log(self):
        return self._log.read_text()

    def worker_pid(self):
        return next(_children(self.popen.pid, b"spawn_main"), None)

    def decoder_pids(self):
        return list(_children(self.worker_pid(), b"coronode.series.pixels"))

    def kill_worker(self):
        """Whether there was one."""
        with suppress(ProcessLookupError):
            if pid := self.worker_pid():
                os.kill(pid, signal.SIGKILL)
                return True
        return False


class TestNode(Process):
    __test__ = False

    def __init__(self, folder, command=QUICK, **settings):
        self.folder, self.command, self.port = folder, command, peers.free_port()
        self.config, self.controls = folder / "coronode.toml", folder / "controls"
        self.controls.mkdir(parents=True, exist_ok=True)
        self._values = {
            "data_dir": "data",
            "quiet_period_s": 0,
            "receiver": {"port": self.port},
            "retry": {"first_delay_s": 0.2, "max_delay_s": 1},
            "limits": {"min_free_gb": 0.1},
            "web": {"enabled": False},
            "analysis": {"models": self.controls} if command == QUICK else {},
        }
        self.configure(**settings)
        super().__init__([*command, "serve", "--config", self.config], folder / "serve.log")

    def configure(self, **settings):
        for key, value in settings.items():
            self._values[key] = {**self._values.get(key, {}), **value} if isinstance(value, dict) else value
        self.config.write_text("".join(f"{key} = {toml(value)}\n" for key, value in self._values.items()))
        self.settings = load_settings(self.config)

    def start_and_wait(self):
        starts = self.log.count("Listening as") if self.popen else 0
        self.start()
        peers.wait_for(lambda: self.log.count("Listening as") > starts or self.popen.poll() is not None, "the node")
        assert self.popen.poll() is None, self.log

    @contextmanager
    def running(self):
        try:
            self.start_and_wait()
            yield self
        finally:
            self.stop(signal.SIGKILL)

    def restart(self, how=signal.SIGTERM, **settings):
        self.stop(how)
        self.configure(**settings)
        self.start_and_wait()

    def new_worker(self, name):
        return Process([*self.command, "worker", "--config", self.config, "--name", name], self.folder / f"{name}.log")

    @cached_property
    def admin(self):
        return Admin(self.settings)

    def send(self, *paths, **options):
        return peers.storescu(self.port, *paths, **options)

    def wait(self, case, condition, what="its state"):
        """Returns the study's record once it meets the condition."""
        try:
            return peers.wait_for(lambda: next(filter(condition, self.admin.studies(case.accession)), None), what)
        except AssertionError as error:
            raise AssertionError(
                f"{error}: {[vars(s) for s in self.admin.studies(case.accession)]}\n{self.log}"
            ) from None

    def settled(self, case, since=0):
        """Waits until all that has come since that time has been examined, and its results delivered."""
        return self.wait(case, lambda study: study.is_settled and study.finished_at > since and not study.undelivered)

    def analyses(self, case):
        """The number of slices in each analysis of the study so far."""
        log = self.controls / "analyses"
        lines = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
        return [int(slices) for uid, slices, _ in lines if uid == case.uid]

    def switch(self, fault, on=True):
        (self.controls / fault).touch() if on else (self.controls / fault).unlink()


def running(folder, **settings):
    return TestNode(folder, **settings).running()


@contextmanager
def scripted_pacs(answer):
    """Takes no label map. `answer(event)` gives the status."""
    entity = AE("PACS")
    entity.supported_contexts = AllStoragePresentationContexts
    entity.remove_supported_context("1.2.840.10008.5.1.4.1.1.66.7")
    server = entity.start_server((peers.LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, answer)])
    try:
        yield f"PACS@{peers.LOOPBACK}:{server.server_address[1]}"
    finally:
        entity.shutdown()


def source_uids(seg):
    """The images that the SEG was made from."""
    return {each.ReferencedSOPInstanceUID for each in seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence}


def uids(paths):
    return {path.stem for path in paths}


def texts(sr):
    return " ".join(str(element.value) for element in sr.iterall() if element.keyword == "TextValue")
