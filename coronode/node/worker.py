"""The process that runs jobs. Any fault ends it, so that no job inherits a broken state from another."""

import errno
import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NoReturn

from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy.exc import SQLAlchemyError

from coronode.config.loading import SetupError
from coronode.config.settings import Settings
from coronode.core.memory import keep_freed_memory
from coronode.node.analyzer import Analyzer, LoadAnalyzer
from coronode.node.job import Job, Outcome
from coronode.node.logs import start_logging, where
from coronode.node.queue import APPLICATION, JOB_FORMAT, OUTCOME_EVENT, QUEUE, WORKFLOW, queue_url
from coronode.node.read_ahead import ReadAhead
from coronode.node.worker_status import MAX_LAST_WORDS_BYTES, Exit, WorkerStatus
from coronode.scp.spool import Spool

MAX_RECOVERIES = 10  # for a job that takes its supervisor down too, so that no one counts the failure
NICENESS = 5
PULSE_S = 1.0
DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT)

log = logging.getLogger(__name__)


def run_worker(settings: Settings, name: str, load_analyzer: LoadAnalyzer, shared: WorkerStatus) -> None:
    os.setpgid(0, 0)  # Its decoders die with it, and Ctrl-C reaches the supervisor alone.
    os.nice(NICENESS)  # A sender waits for each answer, so the receiver goes first.
    keep_freed_memory()
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    start_logging()
    worker = _Worker(settings, name, shared)
    with worker.fatal_faults():
        analyzer = load_analyzer(settings.analysis)
        worker.launch(analyzer)
    log.info("Worker %s is ready, with %s.", name, analyzer.software)
    worker.watch()


def _die_with_supervisor() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor
    supervisor.join()
    os.killpg(0, signal.SIGKILL)


class _Worker:
    def __init__(self, settings: Settings, name: str, shared: WorkerStatus) -> None:
        self._settings, self._name, self._shared = settings, name, shared
        self._busy = threading.Lock()

    def launch(self, analyzer: Analyzer) -> None:
        from coronode.node.result_writer import warm_up  # slow to import, and the supervisor has no use for them
        from coronode.node.steps import JobSteps

        warm_up()
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": queue_url(self._settings),
                "application_version": JOB_FORMAT,
                "executor_id": self._name,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 4,
                "log_level": "WARNING",
            }
        )

        def run(steps: Callable[[], JobSteps], step: Callable[[JobSteps], Outcome]) -> str:
            with self.fatal_faults():
                job_steps = steps()
                try:
                    return step(job_steps).model_dump_json()
                finally:
                    job_steps.discard_if_void()

        @DBOS.step()
        def examine(steps: Callable[[], JobSteps]) -> str:
            return run(steps, JobSteps.examine)

        @DBOS.step()
        def finish(steps: Callable[[], JobSteps], outcome: str) -> str:
            return run(steps, lambda job_steps: job_steps.finish(Outcome.model_validate_json(outcome)))

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MAX_RECOVERIES)
        def study(job: str) -> None:
            with self._busy:
                self._show_life()
                spool = Spool(self._settings.data_dir)
                steps = cache(lambda: JobSteps(Job.model_validate_json(job), spool, analyzer))
                DBOS.set_event(OUTCOME_EVENT, outcome := examine(steps))
                DBOS.set_event(OUTCOME_EVENT, finish(steps, outcome))

        gc.freeze()  # Or the collector would go through all that the libraries hold while a SEG is built.
        DBOS.listen_queues([QUEUE])
        DBOS.launch()
        ahead = ReadAhead(Spool(self._settings.data_dir), lambda: self._shared.arriving.decode(), self._busy.locked)
        threading.Thread(target=self.fatal_faults()(ahead.run), daemon=True).start()
        if not self._busy.locked():
            self._show_life()

    def watch(self) -> NoReturn:
        """Shows that it is alive, and resumes a job that DBOS dropped because it could not write to its database."""
        unattended: set[str] = set()
        while True:
            time.sleep(PULSE_S)
            before, unattended = unattended, set()
            if self._busy.locked():
                continue
            with suppress(SQLAlchemyError):
                self._show_life()
                mine = DBOS.list_workflows(executor_id=self._name, status="PENDING", load_input=False)
                unattended = {workflow.workflow_id for workflow in mine}
                if unattended & before and not self._busy.locked():
                    DBOS.resume_workflows(list(unattended & before), queue_name=QUEUE)

    @contextmanager
    def fatal_faults(self) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            self._exit(Exit.BAD_SETUP, str(error))
        except MemoryError:
            self._exit(Exit.FAULT, "The worker ran out of memory.")
        except Exception as error:
            if isinstance(error, OSError) and error.errno in DISK_FULL_ERRORS:
                self._exit(Exit.DISK_FULL, "The disk is full.")
            log.error("Worker %s failed with %s", self._name, where(error))
            self._exit(Exit.FAULT, f"The worker failed with {type(error).__name__}: {error}")

    def _show_life(self) -> None:
        self._shared.free_at, self._shared.is_ready = time.monotonic(), True

    def _exit(self, status: Exit, last_words: str) -> NoReturn:
        self._shared.last_words = last_words.encode(errors="replace")[:MAX_LAST_WORDS_BYTES]
        os._exit(status)
