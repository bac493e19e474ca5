"""The two long-running commands: the whole node, and one more worker."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from coronode.config.destination import Destination
from coronode.config.loading import SetupError
from coronode.config.settings import Settings
from coronode.node.analyzer import LoadAnalyzer, ModelAnalyzer
from coronode.node.database import SERVE, Sessions, open_records
from coronode.node.deliverer import Deliverer
from coronode.node.health import FolderWatch
from coronode.node.heartbeats import BEAT_S, LOCAL_WORKER, beat
from coronode.node.intake import unfinished
from coronode.node.loops import Loop
from coronode.node.outbox import set_routes
from coronode.node.queue import JobQueue
from coronode.node.retention import Retention
from coronode.node.scheduler import PAUSE_S, Scheduler
from coronode.node.supervisor import Supervisor
from coronode.scp.arrivals import Arrivals
from coronode.scp.receiver import Receiver
from coronode.scp.spool import Spool
from coronode.scp.transport import cut_connections

SCHEDULE_S = 0.2
DELIVER_S = 1.0
EXPIRE_S = 1.0
MAX_ROUND_S = 60.0
STOP_GRACE_S = 5.0  # An object that is cut off is sent again after the next start.

log = logging.getLogger(__name__)


class Node:
    """`with node.running(): node.work(stop)`"""

    def __init__(self, settings: Settings, load_analyzer: LoadAnalyzer = ModelAnalyzer) -> None:
        self.settings, self._spool, self._arrivals = settings, Spool(settings.data_dir), Arrivals()
        self._queue = JobQueue(settings)
        self.receiver = Receiver(settings, self._spool, self._arrivals)
        is_local = settings.analysis.local_worker
        self.supervisor = Supervisor(settings, LOCAL_WORKER, self._queue, load_analyzer) if is_local else None
        self._scheduler: Scheduler | None = None
        self._folder: FolderWatch | None = None

    @property
    def ready_workers(self) -> int:
        others = self._scheduler.workers.ready if self._scheduler else 0
        return others + bool(self.supervisor and self.supervisor.is_ready)

    @property
    def is_scheduling(self) -> bool:
        return self._scheduler is not None and time.monotonic() - self._scheduler.last_round_at < MAX_ROUND_S

    @property
    def has_room(self) -> bool:
        return self._spool.root.is_dir() and self._spool.free_bytes() > self.settings.limits.min_free_bytes

    @property
    def missing_paths(self) -> list[str]:
        return self._folder.missing() if self._folder else []

    def silence_s(self, study: str) -> float:
        return self._arrivals.silence_s(study)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Receives, schedules, delivers and deletes, in threads."""
        self._spool.prepare()
        with self._spool.claim(SERVE), closing(self._queue):
            loops = self._loops(self._recover())
            for loop in loops:
                loop.start()
            try:
                with self.receiver.listening():
                    self._announce()
                    yield
            finally:
                deadline = time.monotonic() + STOP_GRACE_S
                for loop in loops:
                    loop.stop(deadline)
                cut_connections()

    def work(self, stop: threading.Event) -> None:
        """Keeps the local worker running until `stop` is set."""
        if self.supervisor:
            self.supervisor.run(stop, lambda: self._arrivals.in_flow(PAUSE_S))
        stop.wait()

    def _recover(self) -> Sessions:
        self._spool.sweep()
        sessions = open_records(self.settings, create=True)
        self._queue.create()
        self._folder = FolderWatch(self.settings)
        with sessions.begin() as session:
            set_routes(session, self.settings.destinations)
            for study in unfinished(session, self._spool):
                self._arrivals.note(study)  # Its quiet period starts anew: the sender may only have been waiting.
        return sessions

    def _loops(self, sessions: Sessions) -> list[Loop]:
        self._scheduler = scheduler = Scheduler(self.settings, sessions, self._queue, self._arrivals)
        retention = Retention(self.settings, sessions, self._arrivals, scheduler.lock)
        deliverers = [self._deliverer(destination, sessions) for destination in self.settings.destinations]

        def schedule() -> None:
            scheduler.run_round()
            for deliverer in deliverers if scheduler.has_released else ():
                deliverer.wake.set()

        return [
            Loop("Scheduling", schedule, SCHEDULE_S, wake=self._arrivals.wake),
            Loop("Retention", retention.run_round, EXPIRE_S),
            *deliverers,
        ]

    def _deliverer(self, destination: Destination, sessions: Sessions) -> Loop:
        deliverer = Deliverer(self.settings, destination, sessions, self._arrivals)

        def deliver() -> None:
            if deliverer.send_next():
                loop.wake.set()

        loop = Loop(f"Delivery to {destination.name}", deliver, DELIVER_S)
        return loop

    def _announce(self) -> None:
        receiver = self.settings.receiver
        security = ", with TLS" if receiver.tls else ""
        log.info("Listening as %s on %s:%d%s.", receiver.ae_title, receiver.host, receiver.port, security)
        if names := [destination.name for destination in self.settings.destinations]:
            log.info("Results go to %s.", ", ".join(names))
        else:
            log.info("No destination is set. Results are kept in %s", self._spool.root / "results")


def work(settings: Settings, name: str, stop: threading.Event, load_analyzer: LoadAnalyzer = ModelAnalyzer) -> None:
    """One more worker for a node that has run in the same spool and database."""
    if name == LOCAL_WORKER:
        raise SetupError(f"The name {LOCAL_WORKER} is that of the node's own worker.")
    sessions = open_records(settings)
    spool = Spool(settings.data_dir)
    spool.prepare()
    with spool.claim(f"worker named {name}"), closing(JobQueue(settings)) as queue:
        supervisor = Supervisor(settings, name, queue, load_analyzer)
        Loop("The heartbeat", lambda: beat(sessions, name, supervisor.is_ready), BEAT_S).start()
        supervisor.run(stop)


def stop_signal() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        # Set from a thread: the handler may interrupt this one while it holds the event's lock.
        signal.signal(number, lambda number, frame: threading.Thread(target=stop.set).start())
    return stop
