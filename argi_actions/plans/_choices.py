"""Choices that the app looks up. Binding does no I/O: it notes which it needs, and runs again once they are fetched."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from argi_actions._json import canonical
from argi_actions.language._pieces import fold, pieces
from argi_actions.plans._frozen import thaw
from argi_actions.plans._steps import PendingParam
from argi_actions.tools._coerce import match_choice
from argi_actions.tools._parameter import Choices, Parameter
from argi_actions.tools._tool import Tool

Key = tuple[str, str, str]

_SUGGESTIONS = 5
_LIKENESS = 0.7


@dataclass
class LiveChoices:
    """The choices fetched for one request, and those that a binding found missing."""

    known: dict[Key, list[object]] = field(default_factory=dict)
    wanted: dict[Key, tuple[Parameter, dict[str, object]]] = field(default_factory=dict)

    def get(
        self, tool: Tool, parameter: Parameter, bound: Mapping[str, tuple[object, object]]
    ) -> list[object] | None:
        """None until they are fetched, or while an argument that they depend on is not known.

        `bound` holds each known argument as JSON and as its Python value.
        """
        if parameter.live_choices is None or not bound.keys() >= parameter.live_choices.arguments.keys():
            return None
        needed = {name: bound[name] for name in parameter.live_choices.arguments}
        key = (tool.name, parameter.name, canonical([data for data, _ in needed.values()]))
        if key not in self.known:
            self.wanted[key] = parameter, {name: value for name, (_, value) in needed.items()}
        return self.known.get(key)


def chosen(question: PendingParam, given: object) -> object:
    """The choice that an answer names: by its value, else its label, else its number from 1. Otherwise `given`."""
    if not question.labels:
        return given
    if isinstance(given, list) and given not in question.choices:
        return [chosen(question, item) for item in given]
    if len(same := match_choice(given, question.choices)) == 1:
        return thaw(same[0])
    named = match_choice(given, question.labels) if isinstance(given, str) else []
    places = [at for at, label in enumerate(question.labels) if label in named]
    # With a reason only the closest choices are listed, so a number may be the id of another.
    if not places and not (question.reason and any(str(choice).isdigit() for choice in question.choices)):
        places = [at for at in range(len(question.choices)) if str(at + 1) == str(given).strip()]
    return thaw(question.choices[places[0]]) if len(places) == 1 else given


def mentions(text: str, choices: Choices) -> list[tuple[object, set[str]]]:
    """Each choice whose label has words of the text, with those words. Those with the most come first."""
    said = _words_of(text)
    shared = [(value, said & _telling_words(choices.label_of(value) or "")) for value in choices]
    return sorted((pair for pair in shared if pair[1]), key=lambda pair: -len(pair[1]))


def _telling_words(label: str) -> set[str]:
    """In a name such as "Bank of the West", only the words with a capital."""
    capitalised = [word for word in label.split() if word[0].isupper()]
    is_name = len(capitalised) > 1
    return _words_of(" ".join(word for word in label.split() if not (is_name and word.islower())))


def _words_of(text: str) -> set[str]:
    return {piece.text for piece in pieces(fold(text))}


def closest_by_label(text: object, choices: Choices) -> list[object]:
    """The choices whose labels are the closest to this text."""
    labels = dict.fromkeys(closest(text, choices.labels))
    return [value for label in labels for value in choices.labelled(label)]


def closest(value: object, choices: Sequence[object]) -> list[str]:
    """The choices that a typo, a plural or a part of a name may have meant, best first."""
    if not isinstance(value, str) or not 0 < len(value) <= 200:
        return []
    wanted = value.casefold()
    wanted_words = {word.removesuffix("s") for word in wanted.split()}
    matcher = difflib.SequenceMatcher(b=wanted)
    scored = []
    for choice in choices:
        if isinstance(choice, str):
            name = choice.casefold()
            matcher.set_seq1(name)
            words = {word.removesuffix("s") for word in name.split()}
            shares_name = bool(words and wanted_words) and (words <= wanted_words or wanted_words <= words)
            if shares_name or (matcher.quick_ratio() >= _LIKENESS and matcher.ratio() >= _LIKENESS):
                scored.append((-matcher.ratio() - shares_name, choice))
    return [choice for _, choice in sorted(scored)[:_SUGGESTIONS]]
