"""The parameters' choices as a model is shown them. Without its label, an id such as 3 could only be guessed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from argi_actions.plans._choices import mentions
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
    for name, choices in _labelled(tools, live):
        if len(choices) <= _MOST_SHOWN:
            whole[name] = _with_labels(choices, choices)
        elif mentioned := mentions(request, choices)[:_MOST_MATCHES]:
            matches[name] = _with_labels([value for value, _ in mentioned], choices)
    return whole, matches


def _labelled(tools: Sequence[Tool], live: LiveChoices) -> Iterator[tuple[str, Choices]]:
    for tool in tools:
        for name, parameter in tool.params.items():
            choices = live.get((tool.name, name), parameter.fixed_choices)
            if choices and isinstance(choices, Choices) and choices.labels and not parameter.sensitive:
                yield f"{tool.name}.{name}", choices


def _with_labels(values: Sequence[Any], choices: Choices) -> list[dict[str, Any]]:
    return [{"value": value, "label": choices.label_of(value)} for value in values]
