"""Checking an argument against today's choices, and against their labels."""

import dataclasses
from collections.abc import Sequence

from argi_actions._text import quoted
from argi_actions.plans._arguments import MOST_CHOICES_OFFERED, NO_CHOICE, CheckedArgument
from argi_actions.plans._choices import closest, mentions
from argi_actions.plans._forms import put_at
from argi_actions.plans._tree import GUESSED, Source
from argi_actions.tools._coerce import Hole, Path, match_choice

_MOST_LISTED_FOR_THE_MODEL = 30


def check_choices(argument: CheckedArgument, choices: Sequence[object]) -> None:
    """Check the value against today's choices, or offer them with the question."""
    argument.choices = choices
    _reconsider(argument, choices)
    for path, asked in argument.questions.items():
        is_about_a_choice = not path or (len(path) == 1 and isinstance(path[0], int))
        if is_about_a_choice and len(choices) <= MOST_CHOICES_OFFERED and not asked.labels:
            labels = argument.offered.labels_of(choices)
            argument.questions[path] = dataclasses.replace(asked, choices=choices, labels=labels)
    has_value = argument.data is not None and argument.source is not Source.DEFAULT
    if has_value and not argument.faults and () not in argument.questions:
        _match_each_item(argument, choices)


def ask_if_another_was_named(argument: CheckedArgument) -> None:
    """Ask about an id that the model chose, if the request fits the label of another choice better."""
    choices = argument.offered
    if argument.faults or not argument.known or argument.source is Source.DEFAULT or not choices.labels:
        return
    guesses = [(path, item) for path, item in _items(argument.data) if _may_be_a_guess(argument, item, path)]
    mentioned = mentions(argument.scope.facts.request, choices) if guesses else []
    for path, guess in guesses:
        own = next((words for value, words in mentioned if value == guess), set())
        better = [value for value, words in mentioned if words > own]
        namesakes = choices.labelled(choices.label_of(guess)) if own else []
        if better or len(namesakes) > 1:
            argument.ask_which(path, better or namesakes)


def _may_be_a_guess(argument: CheckedArgument, item: object, path: Path) -> bool:
    """A number in the request may be an amount, and so does not vouch for an id."""
    is_inferred = path in argument.inferred or () in argument.inferred
    is_new_number = isinstance(item, int | float) and not argument.known_source(path)
    return item in argument.offered and (is_inferred or is_new_number)


def ask_until_choices_are_known(argument: CheckedArgument) -> None:
    """The user's words may be a label, but the choices depend on an argument that is still asked for."""
    if argument.faults and isinstance(argument.given, str) and argument.said(argument.given, ()):
        argument.faults = []
        argument.ask(())


def _items(data: object) -> list[tuple[Path, object]]:
    """What must be a choice, by path: each item of a list, or else the whole value."""
    return [((at,), item) for at, item in enumerate(data)] if isinstance(data, list) else [((), data)]


def _reconsider(argument: CheckedArgument, choices: Sequence[object]) -> None:
    """Take back the faults and questions that arose only because the choices were not known."""
    if argument.value is None and argument.given is not None and argument.offered.labels:
        # The type may have refused a label, as `int` refuses "Ann Lee".
        argument.faults, argument.questions = [], {}
        argument.check(argument.given)
    if argument.value is None:
        return
    if argument.source in GUESSED and argument.label_was_said(argument.data):
        argument.questions, argument.inferred, argument.source, argument.known = {}, {}, Source.USER, True
    if () in argument.questions and not argument.parameter.grounded and argument.data in choices:
        # It only looked like a placeholder, as a country named "Unknown" does.
        del argument.questions[()]
        argument.known = True


def _match_each_item(argument: CheckedArgument, choices: Sequence[object]) -> None:
    box = [argument.data]
    for path, item in _items(argument.data):
        if isinstance(item, Hole):
            continue
        matches = match_choice(item, choices) or argument.offered.labelled(item)
        if len(matches) == 1:
            put_at(box, (0, *path), matches[0])
        elif argument.is_unknown_label(item, path):
            argument.ask_which_label(item, path)
        else:
            _refuse(argument, item, path, matches or closest(item, choices))
    argument.data = box[0]
    if argument.known:
        argument.data, argument.value, _ = argument.parameter.check(argument.data)


def _refuse(argument: CheckedArgument, item: object, path: Path, near: Sequence[object]) -> None:
    """Ask the user about a near miss or their own words. Any other value is the model's mistake."""
    if near or argument.said(item, path):
        argument.ask_for_a_choice(item, path, near)
    else:
        choices, most = argument.choices, _MOST_LISTED_FOR_THE_MODEL
        reason = NO_CHOICE(value=quoted(item), name=argument.parameter.name)
        listed = ", ".join(map(quoted, choices[:most])) + (", ..." if len(choices) > most else "")
        argument.fault("invalid_argument", f"{reason.removesuffix('.')} (they are: {listed or 'none'})")
