"""The parameters' choices as a model is shown them. Without its label, an id such as 3 could only be guessed."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from argi_actions.language._pieces import fold, pieces
from argi_actions.tools import Tool
from argi_actions.tools._parameter import Choices

_MOST_SHOWN = 100
_MOST_MATCHES = 20

LiveChoices = Mapping[tuple[str, str], Sequence[Any]]
Lists = dict[str, Sequence[Any]]


def short_lists(live: LiveChoices) -> Lists:
    """The values of each list that is short enough to show whole, by "action.parameter"."""
    return {f"{tool}.{name}": values for (tool, name), values in live.items() if len(values) <= _MOST_SHOWN}


def labelled_lists(tools: Sequence[Tool], live: LiveChoices, request: str) -> tuple[Lists, Lists]:
    """The short lists of labelled choices, and from each long one those that the request may mean."""
    whole: Lists = {}
    matches: Lists = {}
    for name, pairs in _labelled(tools, live):
        if len(pairs) <= _MOST_SHOWN:
            whole[name] = _as_data(pairs)
        elif found := _named_in(request, pairs):
            matches[name] = _as_data(found)
    return whole, matches


def _labelled(tools: Sequence[Tool], live: LiveChoices) -> Iterator[tuple[str, list[tuple[Any, str]]]]:
    for tool in tools:
        for name, parameter in tool.params.items():
            choices = live.get((tool.name, name), parameter.fixed_choices)
            if choices and isinstance(choices, Choices) and choices.labels and not parameter.sensitive:
                yield f"{tool.name}.{name}", [(value, choices.label_of(value) or "") for value in choices]


def _named_in(request: str, pairs: Sequence[tuple[Any, str]]) -> list[tuple[Any, str]]:
    """Those whose labels share the most words with the request."""
    said = _words(request)
    scored = [(shared, pair) for pair in pairs if (shared := len(said & _words(pair[1])))]
    return [pair for _, pair in heapq.nlargest(_MOST_MATCHES, scored, key=lambda each: each[0])]


def _words(text: str) -> set[str]:
    return {piece.text for piece in pieces(fold(text))}


def _as_data(pairs: Sequence[tuple[Any, str]]) -> list[dict[str, Any]]:
    return [{"value": value, "label": label} for value, label in pairs]
