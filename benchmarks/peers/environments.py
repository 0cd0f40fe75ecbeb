"""An environment for each library, and worker processes inside them."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from benchmarks.peers.sides import Setting

ROOT = Path(__file__).parents[2]
_PINS = (ROOT / "constraints.txt", Path(__file__).with_name("pins.txt"))
_SOURCES = ("argi_actions", "conversation", "scenarios", "pyproject.toml", "README.md", "LICENSE")
# A worker inherits nothing else: no key, proxy, LangSmith variable or PYTHONDONTWRITEBYTECODE.
_VARIABLES = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
    "PYTHONUTF8": "1",
}


@dataclass(frozen=True)
class Side:
    """`packages` begins with the one whose version is reported. Only the faults need `for_faults`.

    `settings` are those that its module knows, and `durable` says that it has `Durable`. `variant` is the name and
    the builder of a second line in the tables.
    """

    name: str
    module: str
    kind: Literal["ours", "code", "framework", "plan", "loop"]
    packages: str
    settings: tuple[Setting, ...] = ()
    durable: bool = False
    for_faults: str = ""
    variant: tuple[str, str] | None = None


RESPONDING, FINAL = "with `respond()`", "with `allow_final_output`"
OURS = Side(
    "argi-actions",
    "ours",
    "ours",
    "argi-actions[openai]",
    durable=True,
    variant=(RESPONDING, "build_responding"),
)
CODE_MODE = Side(
    "code-mode",
    "code_mode",
    "code",
    "pydantic-ai-harness[code-mode] pydantic-ai-slim[openai]",
    ("search", "claim", "durable", "lock", "strict"),
    durable=True,
    variant=(FINAL, "build_final"),
)
SDK = Side("openai", "bare_sdk", "loop", "openai")
_USUAL: tuple[Setting, ...] = ("approval", "sequential", "lock", "strict")
PEERS = [
    CODE_MODE,
    Side(
        "pydantic-ai",
        "pydantic_ai",
        "framework",
        "pydantic-ai-slim[openai]",
        (*_USUAL, "search", "claim", "durable"),
        durable=True,
        for_faults="pydantic-ai-harness",
    ),
    Side(
        "langgraph",
        "langgraph",
        "framework",
        "langgraph langchain langchain-openai",
        (*_USUAL, "search", "durable"),
        durable=True,
        for_faults="langgraph-checkpoint-sqlite",
    ),
    Side("openai-agents", "openai_agents", "framework", "openai-agents", _USUAL),
    Side("google-adk", "google_adk", "framework", "google-adk openai", ("approval", "lock", "strict")),
    Side("agentscope", "agentscope", "framework", "agentscope", _USUAL),
    Side("instructor", "instructor", "plan", "instructor"),
    SDK,
]


class Failed(Exception):
    """A set-up step or a worker failed, and the message holds its output."""


def _run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def _uv(*args: str | Path, **options: Any) -> str:
    uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if uv is None:
        raise Failed("uv is needed to set up the peers. Run `make bench`, or `pip install uv`.")
    return _run(uv, "--quiet", *args, **options)


def _pip(*args: str | Path, **options: Any) -> str:
    """`uv pip` at the pinned versions. Where both files pin a package, the later one holds."""
    lines = [line for path in _PINS for line in path.read_text().splitlines()]
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
        print(*{line.partition("==")[0]: line for line in lines}.values(), sep="\n", file=pins, flush=True)
        return _uv("pip", *args, "--constraint", pins.name, **options)


def _resolve(*wanted: str | Path, **options: Any) -> dict[str, str]:
    plain = ["--no-header", "--no-annotate", "--python", sys.executable]
    resolved = _pip("compile", *plain, *wanted, **options)
    return dict(line.split("==") for line in resolved.splitlines())


def our_packages(*extras: str) -> int:
    """How many packages `pip install argi-actions` brings, itself included."""
    return len(_resolve(ROOT / "pyproject.toml", *(f"--extra={extra}" for extra in extras))) + 1


def peer_packages(side: Side) -> dict[str, str]:
    """The version of each package that installing a peer brings."""
    return _resolve("-", input=side.packages.replace(" ", "\n"))


class Environments:
    """Kept in `cache` from run to run. This library is installed anew each time, as a wheel."""

    def __init__(self, cache: Path, scratch: Path) -> None:
        self._cache, self.scratch = cache, scratch
        # With the checkout on its path, a worker would import that in place of the wheel.
        (scratch / "benchmarks").symlink_to(ROOT / "benchmarks")
        self._options: dict[str, Any] = {
            "cwd": scratch,
            "env": {**_VARIABLES, "HOME": str(scratch), "PYTHONPATH": str(scratch)},
        }

    def python(self, side: Side) -> Path:
        return self._cache / side.name / "bin" / "python"

    def set_up(self, side: Side) -> None:
        folder = self._cache / side.name
        if not self.python(side).exists():
            _uv("venv", "--clear", "--python", sys.executable, folder)
        wanted = self._copy_of_ours() if side is OURS else f"{side.packages} {side.for_faults}".split()
        _pip("install", "--python", self.python(side), "--exact", "--compile-bytecode", *wanted)

    def _copy_of_ours(self) -> list[str]:
        """setuptools builds in the source folder, where files of an earlier build would join the wheel."""
        copy = self.scratch / "source"
        copy.mkdir()
        for name in _SOURCES:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
        return [f"{copy}[openai]"]

    def run(self, side: Side, code: str) -> str:
        return _run(self.python(side), "-c", code, **self._options)

    def start(self, side: Side) -> "Worker":
        return Worker(side, self.python(side), self._options)


class Worker:
    """A process that runs `worker.Bench` for one side. `send` and `receive` let two of them work at once."""

    def __init__(self, side: Side, python: Path, options: dict[str, Any]) -> None:
        self._side = side
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process: Any = subprocess.Popen(
            [python, "-m", "benchmarks.peers.worker", side.module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            **options,
        )

    def send(self, name: str, *args: object, **options: object) -> None:
        # If the worker has died, `receive` says why.
        with suppress(BrokenPipeError):
            print(json.dumps([name, args, options]), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        if line := self.process.stdout.readline():
            return json.loads(line)
        status = self.process.wait()
        self._log.seek(0)
        raise Failed(f"The worker of {self._side.name} ended with {status}:\n{self._log.read()[-3000:]}")

    def call(self, name: str, *args: object, **options: object) -> Any:
        self.send(name, *args, **options)
        return self.receive()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Workers(Mapping[Side, Worker], ExitStack):
    """One worker for each side, started when it is first used."""

    def __init__(self, environments: Environments, sides: Sequence[Side]) -> None:
        super().__init__()
        self._sides = sides
        self._started = functools.cache(lambda side: self.enter_context(environments.start(side)))

    def __getitem__(self, side: Side) -> Worker:
        return self._started(side)

    def __iter__(self) -> Iterator[Side]:
        return iter(self._sides)

    def __len__(self) -> int:
        return len(self._sides)
