"""Keeps one worker process running, and tells the queue why a job of its was cut short."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from dbos import error as dbos_errors
from sqlalchemy.exc import SQLAlchemyError

from coronode.config.loading import SetupError
from coronode.config.settings import Settings
from coronode.node.analyzer import LoadAnalyzer
from coronode.node.health import within
from coronode.node.queue import JobQueue
from coronode.node.worker import run_worker
from coronode.node.worker_status import Exit, WorkerStatus
from coronode.series.stack import printable

START_TIMEOUT_S = 600.0
WATCH_S = 0.1
HAND_BACK_S = 3.0  # so that a frozen database cannot hold up a stop

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings, name: str, queue: JobQueue, load_analyzer: LoadAnalyzer) -> None:
        self._settings, self._name, self._queue, self._load_analyzer = settings, name, queue, load_analyzer
        self._context = multiprocessing.get_context("spawn")
        self._shared = WorkerStatus()
        self.replacements = 0

    @property
    def is_ready(self) -> bool:
        """Whether a worker is running with its models loaded."""
        return bool(self._shared.is_ready)

    def run(self, stop: threading.Event, arriving: Callable[[], str] = lambda: "") -> None:
        """Raises `SetupError` if the first worker cannot load its models. `arriving` names a study to read ahead."""
        while not stop.is_set():
            status, reason = self._run_one(stop, arriving)
            has_started, self._shared.is_ready = self._shared.is_ready, False
            if status == Exit.BAD_SETUP and not self.replacements:
                raise SetupError(reason)
            is_blameless = stop.is_set() or status == Exit.DISK_FULL or not has_started
            self._hand_back(None if is_blameless else reason)
            if not stop.is_set():
                self.replacements += 1
                log.warning("Worker %s is replaced. %s", self._name, reason.partition(":")[0])
                stop.wait(self._settings.retry.first_delay_s if is_blameless else 0)

    def _run_one(self, stop: threading.Event, arriving: Callable[[], str]) -> tuple[int | None, str]:
        self._shared = shared = self._context.RawValue(WorkerStatus, False, time.monotonic())
        arguments = (self._settings, self._name, self._load_analyzer, shared)
        process = self._context.Process(target=run_worker, args=arguments, name="coronode-worker")
        process.start()
        try:
            while not wait([process.sentinel], WATCH_S) and not stop.is_set():
                shared.arriving = arriving().encode()
                limit_s = self._settings.analysis.timeout_s if shared.is_ready else START_TIMEOUT_S
                if time.monotonic() - shared.free_at > limit_s:
                    return None, f"The worker took longer than {limit_s:g} s."
        finally:
            _end(process)
        return process.exitcode, printable(shared.last_words.decode(errors="replace")) or _cause(process.exitcode)

    def _hand_back(self, failure: str | None) -> None:
        """If the queue cannot be told, DBOS resumes the job in the next worker of this name."""
        with suppress(SQLAlchemyError, dbos_errors.DBOSException, TimeoutError):
            if failure:
                self._queue.fail_jobs_of(self._name, failure)
            else:
                within(HAND_BACK_S, lambda: self._queue.requeue_jobs_of(self._name))


def _end(process: BaseProcess) -> None:
    """A job's work is whole on disk or does not count, so there is nothing to wait for."""
    assert process.pid
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()  # in case it has not made its group yet
    process.join()


def _cause(status: int | None) -> str:
    if status == -signal.SIGKILL:
        return "The worker was killed, most likely for lack of memory."
    return f"The worker crashed with {'signal' if status and status < 0 else 'status'} {abs(status or 0)}."
