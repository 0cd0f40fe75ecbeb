"""Writes whose thread is still running after a timeout. Python cannot stop a thread, so others wait for it.

The process that has the thread keeps a mark in the store, and renews it until the thread ends. If that
process dies, so does the thread, and the mark runs out.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from dataclasses import dataclass

from argi_actions.errors import Conflict, StoreError
from argi_actions.execution._status import Refused
from argi_actions.storage import Record, Store

logger = logging.getLogger("argi_actions")

_KIND = "running_thread"
_RENEW_EVERY, _MARK_LASTS, _LOOK_EVERY = 1.0, 8.0, 0.02
#: How many seconds a command waits for a thread before it is refused.
PATIENCE = 10.0


@dataclass(frozen=True)
class RunningThreads:
    store: Store
    #: False where other processes cannot read the store. The worker then waits for the thread itself.
    shared: bool = True

    async def watch(self, run_id: str, threads: Collection["Future[object]"]) -> None:
        """Mark the run until these threads have ended."""
        if not self.shared:
            await asyncio.to_thread(wait, threads, PATIENCE)
        try:
            await self.store.call(self._mark, run_id)
        finally:
            threading.Thread(
                target=self._renew, args=(run_id, threads), name="argi-watch", daemon=True
            ).start()

    async def wait_for_end(self, run_id: str) -> None:
        """Raises `Refused` if a thread of the run is still going after `PATIENCE` seconds."""
        give_up = time.monotonic() + PATIENCE
        while (mark := await self.store.call(self.store.get, _KIND, run_id)) and mark.data[
            "until"
        ] > time.time():
            if time.monotonic() > give_up:
                raise Refused(
                    "A call that timed out is still running, and may yet take effect. "
                    "Try again when it has ended, or when its process has been stopped."
                )
            await asyncio.sleep(_LOOK_EVERY)

    def _mark(self, run_id: str) -> None:
        try:
            old = self.store.get(_KIND, run_id)
            data = {"format": 1, "until": time.time() + _MARK_LASTS}
            self.store.put(Record(_KIND, run_id, data, old.version if old else 0))
        except (Conflict, StoreError) as error:
            logger.warning("The run %r has a thread still running, which was not recorded: %s", run_id, error)

    def _renew(self, run_id: str, threads: Collection["Future[object]"]) -> None:
        while wait(threads, _RENEW_EVERY).not_done:
            self._mark(run_id)
        try:
            self.store.delete(_KIND, run_id)
        except StoreError:
            return  # The mark runs out by itself.
