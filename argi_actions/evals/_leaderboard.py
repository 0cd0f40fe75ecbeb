"""BFCL's cases, each as a small app of its own."""

import os
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from argi_actions._text import quoted
from argi_actions.conversation import App
from argi_actions.errors import UsageError
from argi_actions.evals import _bfcl as bfcl
from argi_actions.evals._cases import Case, located
from argi_actions.tools import Tool


class _Text:
    """Equal to any text that differs only in case, spacing or punctuation, as the leaderboard has it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and _bare(other) == _bare(self._text)

    def __repr__(self) -> str:
        return quoted(self._text, None)


def read_bfcl(path: str | os.PathLike[str]) -> list[Case]:
    """The single-turn cases of a `BFCL_*.json` file, or a folder of them, with `possible_answer/` beside.

    The cases bring their own functions, so pass `[]` as the app. The result is not the leaderboard's score,
    because a question counts as a failure here.
    """
    # A relevance case takes any call at all for right, so it has no plan to compare with.
    rows = [row for row in bfcl.read_cases(path) if row.category.split("_")[-1] != "relevance"]
    if not rows:
        raise UsageError(
            f"{path} has no single-turn case with an answer. Try BFCL's simple or parallel files."
        )
    cases = []
    for row in rows:
        with located(f"{path}, {row.id}"):
            cases.append(_case(row))
    return cases


def _case(row: bfcl.Case) -> Case:
    if not row.calls and "irrelevance" not in row.category:
        raise UsageError("It has no answer. Keep BFCL's possible_answer folder beside its files.")
    functions = {function["name"]: function for function in row.functions}
    tools = [
        Tool.from_schema(name, function.get("description", ""), function["parameters"], _never_called)
        for name, function in functions.items()
    ]
    steps = [{"action": call.name, "args": _accepted(call.accepted)} for call in row.calls]
    app = App(tools, name="BFCL", persona=row.system or None)
    return Case([row.request], {"steps": steps, "any_order": True}, id=row.id, app=app)


def _accepted(accepted: Mapping[str, Any]) -> dict[str, Any]:
    """Each name has a list of right values, in which "" means that it may be left out."""
    return {name: _one_of(values) for name, values in accepted.items()}


def _one_of(values: list[Any]) -> Any:
    options = [_value(value) for value in values] + [None] * ("" in values or not values)
    return options[0] if len(options) == 1 else {"one_of": options}


def _value(value: Any) -> Any:
    if isinstance(value, dict):
        lists_values = all(isinstance(values, list) for values in value.values())
        return _accepted(value) if lists_values else {key: _value(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_value, value))
    return _Text(value) if isinstance(value, str) else value


def _bare(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def _never_called(**_: Any) -> NoReturn:
    raise UsageError("BFCL's functions are only described, and cannot be called.")
