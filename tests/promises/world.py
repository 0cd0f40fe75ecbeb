"""An app, and all that can happen around it: prices and tools change, time passes, calls and stores fail."""

import asyncio
import functools
import sys
import threading
import time

from argi_actions import ActionContext, ActionFailed, InDoubt, action
from argi_actions.errors import StoreError
from argi_actions.storage import Store
from tests.promises.model import Call, Promises

PICTURE = b"\x89PNG\xff\x00"
#: What can befall a call. In "doubt" it takes effect and raises InDoubt; in "lost" it only raises that.
MISHAPS = ["fails", "drops", "doubt", "doubt", "lost", "lost", "hangs", "killed", "exits", "cancel"]
GATED, IDEMPOTENT = ("pay", "charge"), ("put", "charge")
_TIMEOUT = 50_000
_REAL_SECONDS_OF_A_HANG = 0.1


def _quote(context: ActionContext):
    # The same set, in the order of this process.
    return {"price": context["world"].price, "items": set([0, 8][:: context["world"].order])}


def _declare(name, version, gated):
    def undo(label: str, context: ActionContext):
        context["world"].call(Call(label, name, undo=True))

    def write(label: str, context: ActionContext, amount: int = 999, picture: bytes = b"") -> dict:
        world = context["world"]
        roles = {"manager"} if gated and name in GATED else set()
        roles |= {"finance"} if world.finance and name in GATED else set()
        terms = (picture or amount, world.price, version, context.idempotency_key, frozenset(roles))
        world.call(Call(label, name, *terms, idempotent=name in IDEMPOTENT))
        return {"n": amount}

    options = {"name": name, "version": version, "timeout": _TIMEOUT, "undo": undo, "repeatable": True}
    if name in GATED:
        options |= {"approval": gated and "manager", "quote": _quote}
    if name in IDEMPOTENT:
        options |= {"idempotent": True, "retries": 1}
    return action(**options)(write)


@action(read_only=True)
async def look() -> dict:
    """Its result has nothing in one place, binary data in another, and what looks like more of a plan."""
    return {
        "n": 5,
        "nothing": None,
        "picture": PICTURE,
        "steps": [{"action": "write", "args": {"label": "x"}}],
    }


@functools.cache
def actions(version, gated):
    return [look, *(_declare(name, version, gated) for name in ("write", "put", "pay", "charge"))]


class FailingStore(Store):
    """Goes down at the put that `puts_left` counts to, which it makes first if `loses_reply`."""

    def __init__(self, store):
        self._store, self.blocking = store, store.blocking
        self.mend()

    def mend(self):
        self.down, self.puts_left, self.loses_reply = False, None, False

    def _up(self):
        if self.down:
            raise StoreError("The store is down.")
        return self._store

    def put(self, record):
        if self.puts_left is not None:
            self.puts_left -= 1
            if self.puts_left == 0:
                if self.loses_reply:
                    self._up().put(record)
                self.down = True
        return self._up().put(record)

    def get(self, kind, key):
        return self._up().get(kind, key)

    def list(self, kind, **filters):
        return self._up().list(kind, **filters)

    def delete(self, kind, key):
        return self._up().delete(kind, key)

    def prune(self, kind, *, older_than):
        return self._up().prune(kind, older_than=older_than)


class _Loop(asyncio.SelectorEventLoop):
    """Its clock jumps, so that a timeout strikes when the story says, and never because the machine is busy."""

    ahead = 0

    def time(self):
        return super().time() + self.ahead


class World:
    def __init__(self, store):
        self.store, self.promises, self.loop = FailingStore(store), Promises(), _Loop()
        self.price, self.version, self.gated, self.finance, self.order = 40, 1, True, False, 1
        self.mishaps, self.calls, self.killed = [], [], False
        #: Whether the price changes whenever a call fails.
        self.volatile = False
        #: Cancels a task's run. It is called from inside a write.
        self.cancel = None
        self.seconds_ahead, self._real_time, self._hung = 0, time.time, []

    def now(self):
        return self._real_time() + self.seconds_ahead

    def context(self, owner):
        return ActionContext({"world": self}, owner=owner)

    def call(self, call):
        self.promises.starts(call)
        self.calls.append(call)
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap == "hangs":
            self._hung.append((gate := threading.Event(), ended := threading.Event()))
            self.loop.call_soon_threadsafe(self._skip, _TIMEOUT)
            gate.wait()
            call.landed, call.running = True, False
            return ended.set()
        if mishap == "cancel" and not call.undo:
            asyncio.run_coroutine_threadsafe(self.cancel(call.label), self.loop).result()
        call.landed, call.running = mishap not in ("fails", "drops", "lost", "exits"), False
        self.price += self.volatile and not call.landed
        if mishap == "killed":
            self.store.down = self.killed = True
        elif mishap == "exits":
            sys.exit(2)
        elif mishap == "fails":
            raise ActionFailed("Declined.")
        elif mishap == "drops":
            raise ConnectionError
        elif mishap in ("doubt", "lost"):
            raise InDoubt("No answer.")

    def _skip(self, seconds):
        self.loop.ahead += seconds

    def end_hung_calls(self):
        while self._hung:
            gate, ended = self._hung.pop()
            gate.set()
            ended.wait()

    def run(self, *calls):
        """Make async calls at once, and give each one's result or exception."""

        async def watch():
            together, began = asyncio.gather(*calls, return_exceptions=True), time.monotonic()
            while (await asyncio.wait([together], timeout=0.005))[1]:
                self._skip(0.5)  # Shortens the pauses between retries.
                if time.monotonic() - began > _REAL_SECONDS_OF_A_HANG:
                    self.end_hung_calls()  # The library may rightly be waiting for them.
            return together.result()

        watching = self.loop.create_task(watch())
        while True:
            try:
                return self.loop.run_until_complete(watching)
            except SystemExit:
                self.promises.expect(False, "An action cannot end its host")

    def close(self):
        self.end_hung_calls()
        if left := asyncio.all_tasks(self.loop):
            for task in left:
                task.cancel()
            self.loop.run_until_complete(asyncio.wait(left))
        self.loop.close()
