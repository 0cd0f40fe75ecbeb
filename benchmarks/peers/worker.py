"""Runs inside one library's environment: reads a call from each line of stdin, and answers in one line."""

import asyncio
import gc
import importlib
import json
import os
import resource
import socket
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from benchmarks.peers import outfitter, script, shop, till
from benchmarks.peers.errands import ERRANDS
from benchmarks.peers.sides import Setting, Setup, Turn

_SAMPLE_SECONDS = 0.05


class Bench:
    """The calls. Each one that is timed then verifies the effects of all its turns."""

    def __init__(self, side: str) -> None:
        self.side = importlib.import_module(f"benchmarks.peers.sides.{side}")
        self.turns: dict[str, Turn] = {}

    async def build(
        self, key: str, tools: int, url: str | None, builder: str = "build", setting: Setting | None = None
    ) -> dict[str, float]:
        """CPU seconds from plain functions to the first effect, and of the whole process to the turn's end."""
        functions = shop.functions(tools)
        started = time.process_time()
        self.turns[key] = getattr(self.side, builder)(functions, url, Setup(setting=setting))
        await self.turns[key](script.ORDER)
        first = shop.effects[0][2] if shop.effects else 0
        shop.verify(1)
        return {"first": first - started, "process": _cpu()}

    async def errand(self, request: str, url: str, builder: str) -> None:
        setup = Setup(outfitter.POLICY, outfitter.READS)
        await getattr(self.side, builder)(outfitter.FUNCTIONS, url, setup)(request)
        ERRANDS[request].verify()

    async def sample(self, key: str, once: bool = False) -> dict[str, float]:
        """Seconds a turn, over enough turns to fill a sample."""
        timing, turns = await _repeat(lambda: self.turns[key](script.ORDER), once)
        shop.verify(turns)
        return timing

    async def request(self, tools: int, url: str) -> dict[str, float]:
        """The floor: one request of the bare SDK, and nothing else."""
        key = f"request {tools}"
        if key not in self.turns:
            self.turns[key] = self.side.one_request(shop.functions(tools) if tools else [], url)
        return (await _repeat(self.turns[key], once=False))[0]

    async def converse(self, key: str, sessions: int, turns: int, delay: float) -> dict[str, float]:
        """So many more turns in each of the sessions, all sessions at once."""

        async def talk(session: str) -> None:
            script.fake_delay.set(delay)
            for _ in range(turns):
                await self.turns[key](script.ORDER, session)

        timing, _ = await _repeat(
            lambda: asyncio.gather(*(talk(f"s{n}") for n in range(sessions))), once=True
        )
        shop.verify(sessions * turns)
        gc.collect()
        return {**timing, "peak_mb": _peak_mb()}

    async def open_till(
        self, folder: str, url: str, durable: bool, unit: str, setting: Setting | None
    ) -> None:
        os.chdir(folder)
        functions = till.functions(unit, strict=setting == "strict")
        self.till = (self.side.Durable if durable else self.side.build)(
            functions, url, Setup(setting=setting)
        )
        self.lock = asyncio.Lock() if setting == "lock" else nullcontext()

    async def say(self, texts: list[str], session: str | None = None) -> list[str]:
        """Take these turns at once, and name the errors that their callers got."""

        async def turn(text: str) -> None:
            async with self.lock:
                await self.till(text, session)

        results = await asyncio.gather(*map(turn, texts), return_exceptions=True)
        return [type(result).__name__ for result in results if isinstance(result, Exception)]

    async def durably(self, method: str, *args: str) -> str:
        return str(await getattr(self.till, method)(*args))


def _cpu() -> float:
    """This process's CPU time and that of its ended children, as code mode's sandbox is one."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_mb() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # On Linux, getrusage starts from the peak of the process that started this one.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10


async def _repeat(work: Turn, once: bool) -> tuple[dict[str, float], int]:
    cpu, wall, count = _cpu(), time.perf_counter(), 0
    while not count or (not once and _cpu() - cpu < _SAMPLE_SECONDS):
        await work()
        count += 1
    return {"cpu": (_cpu() - cpu) / count, "wall": (time.perf_counter() - wall) / count}, count


def _allow_only_loopback() -> None:
    """A second line behind the switches: a newer peer may have a call home that they do not cover."""
    resolve = socket.getaddrinfo

    def getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError(f"The benchmark stays off the network, and will not look up {host!r}.")
        return resolve(host, *args, **kwargs)

    socket.getaddrinfo = getaddrinfo


def main(side: str) -> None:
    # What a library prints must not be taken for an answer.
    answers, sys.stdout = sys.stdout, sys.stderr
    _allow_only_loopback()
    bench = Bench(side)
    with asyncio.Runner() as runner:
        for line in sys.stdin:
            name, args, options = json.loads(line)
            print(json.dumps(runner.run(getattr(bench, name)(*args, **options))), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
