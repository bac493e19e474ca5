"""Which studies are arriving. It lives in memory, so that receiving never waits for the database."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

# A sender that holds its association open is likely to go on, but some hold it open for good.
MIN_QUIET_WHILE_CONNECTED_S = 5.0


@dataclass
class _Activity:
    last_at: float = field(default_factory=time.monotonic)
    senders: set[Hashable] = field(default_factory=set)
    is_news: bool = True


class Arrivals:
    def __init__(self) -> None:
        self.lock = threading.Condition()
        self.wake = threading.Event()  # asks for the news to be taken now
        self._studies: dict[str, _Activity] = {}
        self._taken_until = 0.0

    def note(self, study: str, sender: Hashable | None = None) -> None:
        with self.lock:
            activity = self._studies.setdefault(study, _Activity())
            activity.last_at, activity.is_news = time.monotonic(), True
            if sender is not None:
                activity.senders.add(sender)

    def leave(self, sender: Hashable) -> None:
        with self.lock:
            for activity in self._studies.values():
                activity.senders.discard(sender)
        self.wake.set()

    @contextmanager
    def news(self) -> Iterator[dict[str, float]]:
        """The studies that have received something, and when. One stays news if it is removed, or the block fails."""
        with self.lock:
            now = time.monotonic()
            seen = {study: each.last_at for study, each in self._studies.items() if each.is_news}
        news = {study: time.time() - (now - last_at) for study, last_at in seen.items()}
        yield news
        with self.lock:
            for study in news:
                self._studies[study].is_news = self._studies[study].last_at != seen[study]
            self._taken_until = now
            self.lock.notify_all()

    def wait_until_taken(self, timeout_s: float) -> bool:
        """Whether the records know of everything that had arrived before this call."""
        with self.lock:
            now = time.monotonic()
            if not any(each.is_news for each in self._studies.values()):
                return True
            self.wake.set()
            return self.lock.wait_for(lambda: self._taken_until >= now, timeout_s)

    def silence_s(self, study: str) -> float:
        """How long nothing of the study has come. It is infinite for one that has not been heard of lately."""
        with self.lock:
            return time.monotonic() - activity.last_at if (activity := self._studies.get(study)) else float("inf")

    def in_flow(self, pause_s: float) -> str:
        """The first to have begun, of the studies that have not paused this long. Empty for none."""
        with self.lock:
            return next((study for study in self._studies if self.silence_s(study) < pause_s), "")

    def is_quiet(self, study: str, period_s: float) -> bool:
        with self.lock:
            if not (activity := self._studies.get(study)):
                return True
            needed_s = max(period_s, MIN_QUIET_WHILE_CONNECTED_S) if activity.senders else period_s
            return not activity.is_news and self.silence_s(study) >= needed_s

    def forget_quiet(self, period_s: float) -> None:
        with self.lock:
            self._studies = {study: each for study, each in self._studies.items() if not self.is_quiet(study, period_s)}
