"""Runs that count as one for the caps, such as those of an agent's request."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: An agent or a team sets it for a whole request, with `as_one_run`.
current_group: ContextVar[str | None] = ContextVar("argi_cap_group", default=None)


@contextmanager
def as_one_run(group: str) -> Iterator[None]:
    """The runs that start in this block share their `per="run"` caps with all others of the group."""
    token = current_group.set(group)
    try:
        yield
    finally:
        current_group.reset(token)
