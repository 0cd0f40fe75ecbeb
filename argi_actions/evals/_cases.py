"""A case: what the user says, and the plan that should come of it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from argi_actions._text import quoted
from argi_actions.conversation import App
from argi_actions.errors import UsageError
from argi_actions.evals._files import read_rows
from argi_actions.testing._expectations import Expectation, refuse_unknown

_KEYS = ("request", "dialogue", "expect", "id", "context", "owner", "note")


@dataclass(frozen=True)
class Case:
    """`turns` is a request, or the user's side of a dialogue. `expect` takes the keywords of `assert_plan`.

    `context` is added to the app's, and `owner` is the user. `id` names the case in a report, and
    `where` is its place in its file. A case that has its own `app` is planned with that one.

    A dialogue's last plan is judged. Nothing is executed between its turns, so a turn cannot refer to a
    result.
    """

    turns: Sequence[str]
    expect: Mapping[str, Any]
    _: KW_ONLY
    id: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)
    owner: str | None = None
    where: str = ""
    app: App | None = field(default=None, repr=False)
    _expectation: Expectation = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        turns = [self.turns] if isinstance(self.turns, str) else list(self.turns)
        if not turns or not all(isinstance(turn, str) for turn in turns):
            raise UsageError(
                'A request is text, and a dialogue is a list of texts. Put quotes around any with ": ".'
            )
        if not isinstance(self.context, Mapping):
            raise UsageError("A context maps keys to values, as in context: {role: admin}.")
        object.__setattr__(self, "turns", tuple(turns))
        object.__setattr__(self, "id", self.id or " / ".join(turns))
        object.__setattr__(self, "_expectation", Expectation(self.expect))


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases of a YAML, JSON Lines or JSON file. An error gives the line and the cause.

    In YAML, an unquoted `no`, `007` or `1.10` means what its parameter takes. Inside brackets or braces, put
    quotes around text that has a comma.
    """
    cases = []
    for where, row in read_rows(Path(path)):
        with located(where):
            cases.append(_case(row, where))
    if not cases:
        raise UsageError(
            f"{path} has no cases. Write one as: - {{request: hello, expect: {{no_action: true}}}}"
        )
    return cases


@contextmanager
def located(where: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def _case(row: Any, where: str) -> Case:
    if not isinstance(row, dict):
        raise UsageError(f"A case has a request or a dialogue, and expect. This is {quoted(row)}.")
    if "question" in row and "function" in row:
        raise UsageError("This is one of BFCL's cases. Run: argi eval bfcl FILE")
    for key in row:
        refuse_unknown(key, _KEYS, "a part of a case")
    given = {key: value for key, value in row.items() if value is not None}
    if ("request" in given) == ("dialogue" in given):
        raise UsageError("A case has either a request or a dialogue.")
    turns: list[Any] = (
        given["dialogue"] if isinstance(given.get("dialogue"), list) else [given.get("request")]
    )
    return Case(
        [str(turn) if type(turn) in (int, float) else turn for turn in turns],
        row.get("expect"),  # type: ignore[arg-type]
        id=str(given.get("id", "")),
        context=given.get("context", {}),
        owner=str(given["owner"]) if "owner" in given else None,
        where=where,
    )
