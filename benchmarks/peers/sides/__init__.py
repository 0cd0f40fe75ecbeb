"""One module for each library, written as its own documentation recommends.

Each has `build(functions, url, setup)`, which gives `async turn(text, session=None)`. The model is the server at
`url`, or an in-process fake if `url` is None. A turn with a `session` goes through the library's in-memory
sessions. Those in the durable faults also have `Durable(functions, url, setup)`, which keeps its state in the working
folder: `start(text)` pauses before `charge`, `approve()` goes on, and `recover()` follows a crash. Each gives the
status that the library reports.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Functions = Sequence[Callable[..., Any]]
Turn = Callable[..., Awaitable[object]]
#: `search` turns on the library's tool search. Each of the others is meant to withstand one fault.
Setting = Literal["search", "approval", "sequential", "claim", "durable", "lock", "strict"]

MODEL = "scripted"
KEY = "unused"


@dataclass(frozen=True)
class Setup:
    """`reads` are the functions that change nothing. With no `setting`, the library runs on its defaults."""

    instructions: str = "You are a shop's assistant."
    reads: Functions = ()
    setting: Setting | None = None


DEFAULTS = Setup()
