"""The steps that a follow-up is about: which one its words name, what values they give, and the revision."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from argi_actions.local import _english as english
from argi_actions.local._clauses import CORRECTING, WISH, Clause, after, before, openings, spelled
from argi_actions.local._profiles import App, Profile
from argi_actions.local._reading import Reading, readings
from argi_actions.local._request import Ambiguous, Call, Document, Part, Unread, choose, divide, quoted
from argi_actions.local._slots import key_of
from argi_actions.local._spans import resembles
from argi_actions.local._tokens import Token

Args = dict[str, Any]
Calls = Sequence[tuple[str, Args]]

_HEDGE = re.compile(r"(?:(?:um|uh|erm|hmm|maybe|perhaps|probably|about|around|i think|i guess|,) )+")
_AFTERTHOUGHT = re.compile(
    r"(?:, )?(?:i think|i guess|maybe|(?:should|will|would) (?:do|be \w+)|is (?:fine|enough)) "
)
_ANSWERING = re.compile(
    r"(?:(?:it|that|there) (?:is|will be|would be)|there are|i am|we are|say|use|go with|how about|call it) "
)
_NO_ANSWER = re.compile(
    r"(?:i (?:do not know|do not have|am not sure|have no idea|will not|can not)"
    r"|not sure|no idea|good question|sounds \w+) "
)


class Question(Ambiguous):
    """The user has to choose. `answer` gives the document for their reply, or None if it is no answer."""

    def __init__(self, message: str, answer: Callable[[Sequence[Token]], Document | None]) -> None:
        super().__init__(message)
        self.answer = answer


@dataclass(eq=False)
class Step:
    id: str
    profile: Profile
    args: Mapping[str, Any]
    asked: frozenset[str] = frozenset()  # The parameters that it waits for.

    def agrees(self, args: Args) -> bool:
        return all(same(self.args[name], args[name]) for name in args.keys() & self.args.keys() - self.asked)

    def is_named_by(self, args: Args) -> bool:
        """Whether the values are about this step's own thing, as "6 pears" is about the pears."""
        key = self.profile.key
        return key in args.keys() & self.args.keys() and same(self.args[key], args[key])

    def changed(self, args: Args) -> Document:
        for name, value in args.items():
            if isinstance(value, dict) and isinstance(self.args.get(name), Mapping):
                args = args | {name: {**self.args[name], **value}}
        return {"id": self.id, "action": self.profile.name, "args": args}

    def items_named(self, tokens: Sequence[Token]) -> Iterator[tuple[str, Any]]:
        """Each parameter and value that the words name: "the pears", "task 5", "the 3 apples"."""
        nouns = self.profile.noun_stems
        bare = [
            token for token in tokens if token.word not in english.DETERMINERS and token.stem not in nouns
        ]
        counted = len(bare) > 1 and bare[0].kind == "number" and bare[0].value in self.args.values()
        keys = {key_of(spelled(tokens)), key_of(spelled(bare[counted:]))}
        keys |= {key_of(str(token.value)) for token in bare if len(bare) == 1 and token.value is not None}
        for name, value in self.args.items():
            for item in value if isinstance(value, list) else [value]:
                if item is not None and key_of(str(item)) in keys - {()}:
                    yield name, item


def same(one: Any, other: Any) -> bool:
    return bool(one == other) or key_of(str(one)) == key_of(str(other))


def revision(steps: Sequence[Document], drop: Sequence[Step] = ()) -> Document:
    return {"revises": True, "steps": list(steps)} | ({"drop": [step.id for step in drop]} if drop else {})


def new_plan(calls: Calls) -> Document:
    return {"revises": False, "steps": [{"action": action, "args": args} for action, args in calls]}


def for_one_of(steps: Sequence[Step], revise: Callable[[Step], Document]) -> Document:
    """The revision for the only step. Where there are several, the user is asked which."""

    def answer(tokens: Sequence[Token]) -> Document | None:
        named = [step for step in steps if any(step.items_named(tokens))]
        return revise(named[0]) if len(named) == 1 else None

    if len(steps) > 1:
        raise Question("I could not tell which step you mean. Name what it is for.", answer)
    return revise(steps[0])


class Steps:
    """A plan's steps, read against `source`. A plan that has `started` changes only when that is asked for."""

    def __init__(self, source: str, steps: list[Step], app: App, started: bool = False) -> None:
        self.source, self.steps, self.app, self.started = source, steps, app, started
        self.waits = any(step.asked for step in steps)
        asked = [slot for step in steps for slot in step.profile.slots if slot.path[0] in step.asked]
        self.asks_for_text = any(slot.kind == "text" for slot in asked)

    def added(self, calls: Calls) -> list[Document]:
        """Steps with ids that the plan does not have, which is how a revision adds."""
        fresh = (f"s{n}" for n in itertools.count(1) if all(f"s{n}" != step.id for step in self.steps))
        return [{"id": next(fresh), "action": action, "args": args} for action, args in calls]

    def holders(self, tokens: Sequence[Token]) -> list[tuple[Step, str, Any]]:
        return [(step, name, item) for step in self.steps for name, item in step.items_named(tokens)]

    def is_request(self, tokens: Sequence[Token]) -> bool:
        if not tokens:
            return False
        clause = next(openings(self.source, tokens, self.app.verbs))
        shows = bool(clause.verb.senses & english.READING_SENSES) and len(tokens) > 1
        is_noun = tokens[0].stem in self.app.nouns and tokens[0].word not in self.app.verbs
        is_id = is_noun and clause.token(1).kind == "number"  # "Task 5" names a thing, and commands nothing.
        own = clause.mood == "command" and not is_id and (shows or self.app.opens_command(clause, 0))
        return own or clause.mood in ("question", "musing")

    def is_fragment(self, tokens: Sequence[Token]) -> bool:
        moods = {clause.mood for clause in openings(self.source, tokens, self.app.verbs)}
        return "bare" in moods and not self.is_request(tokens)

    def calls_like(self, step: Step, tokens: Sequence[Token], wanted: frozenset[str] = frozenset()) -> Calls:
        """The words as values for more calls of the step's action. Empty if they cannot be read so."""
        alone = Steps(self.source, [replace(step, asked=wanted)], self.app)
        with suppress(Unread):
            parts = divide(tokens, lambda run, _: alone._read_part(run, corrects=True))
            return [(step.profile.name, Call(step.profile, choose(part).filled).args) for part in parts]
        return []

    def answer(self, tokens: Sequence[Token], *, corrects: bool) -> Document:
        """The revision that gives the values to the steps that wait for them, or that they correct."""
        if self.is_request(tokens) or _NO_ANSWER.match(spelled(tokens)):
            raise Unread(f"I could not read {quoted(self.source)} as an answer.")
        if not self.asks_for_text:
            tokens = before(_AFTERTHOUGHT, after(_HEDGE, tokens) or tokens)
        for_each = any(token.word == "each" for token in tokens[-1:])
        done: dict[Step, Args] = {}
        parts = divide(tokens[: len(tokens) - for_each], lambda run, _: self._read_part(run, corrects))
        for part in parts:
            # In a correction, the order of the parameters is no guide to which one is meant.
            reading = choose(part, margin=0.15 if self.waits else 0.3)
            args = Call(reading.profile, reading.filled).args
            targets = self._targets(reading.profile, args, done, corrects, for_each)
            if len(targets) > 1 and not for_each:
                if len(parts) > 1:
                    raise Ambiguous("I could not tell which step to change. Name it with the new value.")
                return for_one_of(targets, lambda step: revision([step.changed(args)]))  # noqa: B023
            done |= {step: done.get(step, {}) | args for step in targets}
        return revision([step.changed(args) for step, args in done.items()])

    def _read_part(self, tokens: Sequence[Token], corrects: bool) -> Part:
        for opening in (WISH, CORRECTING, _ANSWERING):
            # What is asked for as free text is kept whole: "it is broken" is a reason as it stands.
            if opening is CORRECTING or not self.asks_for_text or tokens[0].word == "call":
                tokens = after(opening, tokens) or tokens
        clause = Clause(self.source, tokens, "answer")
        chat = all(token.word in english.SMALL_TALK | english.FUNCTION_WORDS for token in tokens)
        options = [
            replace(reading, cost=reading.cost - bool(step.asked and not corrects))
            for step in self.steps
            for reading in readings(clause, step.profile, self.app, step.asked)
            if self._plausible(reading, step) and not (chat and not any(v.known for v in reading.values))
        ]
        return Part(clause, sorted(options, key=lambda reading: reading.cost))

    def _plausible(self, reading: Reading, step: Step) -> bool:
        """Loose words replace a value that was not asked for only if they are of its kind."""
        for value in reading.values:
            slot, name = value.slot, value.slot.path[0]
            announced = reading.clause.typed(value.start, value.end) != value.value and not slot.many
            if slot.kind in ("name", "text") and not (value.known or announced or name in step.asked):
                was = replace(slot, examples=[str(step.args.get(name, "")), *slot.examples])
                text = str(value.value)
                if slot.kind == "text" or not (resembles(text, was, self.app) or text.istitle()):
                    return False
        return True

    def _targets(
        self, profile: Profile, args: Args, done: dict[Step, Args], corrects: bool, for_each: bool
    ) -> list[Step]:
        steps = [step for step in self.steps if step.profile is profile]
        named = [step for step in steps if step.is_named_by(args)]
        waiting = [
            step
            for step in named or steps
            if step.asked & args.keys() - done.get(step, {}).keys()
            # "2 pears" does not say how many apples.
            and (corrects or named or profile.key not in args.keys() & step.args.keys() - step.asked)
        ]
        if waiting:
            return waiting if for_each else waiting[:1]
        changeable = [step for step in named or steps if args.keys().isdisjoint(done.get(step, {}))]
        if not (changeable and args and (corrects or done)):
            raise Unread(f"I could not tell what {quoted(self.source)} is for.")
        return changeable
