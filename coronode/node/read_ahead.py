"""A worker with no job decodes the study that is arriving, so that the job finds its images ready."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

from coronode.scp.spool import Spool
from coronode.series.decoded_early import DECODED_EARLY
from coronode.series.decoder import Decoder, most_decoders

LOOK_S = 0.1
KEEP_S = 60.0  # Images that no job has used by then are those of a study that was skipped.


class ReadAhead:
    def __init__(self, spool: Spool, arriving: Callable[[], str], is_busy: Callable[[], bool]) -> None:
        """`arriving` gives the study, or "" for none."""
        self._spool, self._arriving, self._is_busy = spool, arriving, is_busy
        self._lock, self._waiting = threading.Lock(), deque[Path]()
        self._listed_until_ns = time.time_ns()

    def run(self) -> NoReturn:
        active_at = time.monotonic()
        while True:
            time.sleep(LOOK_S)
            if self._arriving() and not self._is_busy():
                with ThreadPoolExecutor(count := most_decoders()) as pool:
                    list(pool.map(lambda _: self._decode(), range(count)))
                self._waiting.clear()
                active_at = time.monotonic()
            elif time.monotonic() - active_at > KEEP_S:
                DECODED_EARLY.clear()

    def _decode(self) -> None:
        with closing(Decoder()) as decoder:
            while path := self._next_image():
                DECODED_EARLY.add(path, decoder)

    def _next_image(self) -> Path | None:
        """None once a job has started, or the study has paused and all of it is done."""
        with self._lock:
            while not self._is_busy():
                if self._waiting:
                    return self._waiting.popleft()
                if not (study := self._arriving()):
                    break
                self._list(study)
                time.sleep(0 if self._waiting else LOOK_S)
        return None

    def _list(self, study: str) -> None:
        with suppress(OSError):  # A correction may be moving the study.
            times = self._spool.arrival_times(study)
            for at_ns, name in sorted((at_ns, name) for name, at_ns in times.items() if at_ns > self._listed_until_ns):
                self._waiting.append(self._spool.image(study, name))
                self._listed_until_ns = at_ns
