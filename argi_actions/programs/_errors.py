"""The ways in which a program stops before its end."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_LISTED = 30


class ProgramError(Exception):
    """A mistake in a program. The message gives the cause and the fix, and is safe to show to a model."""

    def __init__(self, message: str, code: str = "bad_program", line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.line = line

    def __str__(self) -> str:
        return (
            f"The program, line {self.line}: {self.message}" if self.line else f"The program: {self.message}"
        )


class NotFound(Exception):
    """`one` or `pick` found nothing. The message is for the user."""


class Waiting(Exception):
    """A value depends on a look-up or a pick that has not been made yet."""


def too_large(message: str) -> ProgramError:
    return ProgramError(message, "too_large")


def suggestion(name: str, names: Iterable[str]) -> str:
    """The name that was probably meant, or else the names that there are."""
    known = list(names)
    if near := difflib.get_close_matches(name[:100], known[:1000], n=1, cutoff=0.75):
        return f"did you mean {near[0]}?"
    listed = ", ".join(each[:60] for each in known[:_MOST_NAMES_LISTED])
    return f"there are: {listed or 'none'}{', ...' if len(known) > _MOST_NAMES_LISTED else ''}"
