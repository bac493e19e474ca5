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
        self.lock = threading.RLock()
        self.sender_left = threading.Event()
        self._studies: dict[str, _Activity] = {}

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
        self.sender_left.set()

    @contextmanager
    def news(self) -> Iterator[dict[str, float]]:
        """The studies that have received something, and at what time. They stay news if the block fails."""
        with self.lock:
            seen = {study: each.last_at for study, each in self._studies.items() if each.is_news}
        yield {study: time.time() - (time.monotonic() - last_at) for study, last_at in seen.items()}
        with self.lock:
            for study, last_at in seen.items():
                self._studies[study].is_news = self._studies[study].last_at != last_at

    def is_quiet(self, study: str, period_s: float) -> bool:
        with self.lock:
            if not (activity := self._studies.get(study)):
                return True
            needed_s = max(period_s, MIN_QUIET_WHILE_CONNECTED_S) if activity.senders else period_s
            return not activity.is_news and time.monotonic() - activity.last_at >= needed_s

    def forget_quiet(self, period_s: float) -> None:
        with self.lock:
            self._studies = {study: each for study, each in self._studies.items() if not self.is_quiet(study, period_s)}
