"""A reply while a plan is open: an answer, a correction, giving up, or a new request."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from argi_actions.local import _english as english
from argi_actions.local._clauses import WISH, Clause, after, before, openings, spelled, trim
from argi_actions.local._profiles import App, Profile
from argi_actions.local._reading import Reading, readings
from argi_actions.local._request import Ambiguous, Call, Part, Unsure, choose, divide, quoted, read_request
from argi_actions.local._slots import Slot, key_of
from argi_actions.local._spans import resembles
from argi_actions.local._tokens import Token
from argi_actions.plans._plan import Plan
from argi_actions.plans._steps import ActionStep, PendingActionStep

Document = dict[str, Any]
Step = ActionStep | PendingActionStep

_SECOND_THOUGHTS = re.compile(
    r"(?:(?:oh|ah|hmm|um|ok|okay|well) |[,.!-] )*"
    r"(?:(?:no|nope|nah|actually|wait|sorry|oops|on second thoughts?|hang on) (?:[,.!-] )*)+"
)
_GIVING_UP = re.compile(
    r"(?:never mind(?: that| it)?|nvm|(?:forget|cancel|scrap|scratch|drop|skip|leave|stop|abort|undo)"
    r"(?: about)?(?: it| that| this| everything| all| it all| all that| the plan| the whole thing)?"
    r"|do not (?:bother|worry(?: about it)?|do (?:it|that))|i (?:have )?changed my mind|i give up|not (?:now|anymore)"
    r"|i (?:will not|do not want to|would rather not)(?: (?:give|say|tell|share|do)(?: you)?(?: it| that)?)?"
    r"|i do not (?:want|need) (?:it|that|them|any)(?: anymore| any more| after all)?) (?=$|[,.;!] |and )"
)
_NO_THANKS = re.compile(r"no (?:, )?(?:thanks|thank you) (?:[.!] )?$")
_CORRECTING = re.compile(
    r"(?:(?:make|change|set|switch|update) (?:it|that|them|those)(?: to| for)?|i (?:meant|mean|said)"
    r"|(?:it|that) should (?:be|have been)|(?:make|change|set|switch|update)(?= the | to )|rather|only"
    r"|do(?! not| you| i| we)) "
)
_HEDGE = re.compile(r"(?:(?:um|uh|erm|hmm|maybe|perhaps|probably|about|around|i think|i guess|,) )+")
_AFTERTHOUGHT = re.compile(
    r"(?:, )?(?:i think|i guess|maybe|(?:should|will|would) (?:do|be \w+)|is (?:fine|enough)) "
)
_NOT_THAT_STEP = re.compile(r"(?:do not|no need to|i do not want to) ")
_ANSWERING = re.compile(
    r"(?:(?:it|that|there) (?:is|will be|would be)|there are|i am|we are|say|use|go with|how about|call it) "
)
_LEAVING_OUT = re.compile(
    r"(?:forget(?: about)?|never mind|drop|skip|remove|cancel|scratch|leave out|take out|without|not|no"
    r"|i do not (?:want|need)|do not (?:add|include)) "
)
_NO_ANSWER = re.compile(
    r"(?:i (?:do not know|do not have|am not sure|have no idea|will not|can not)"
    r"|not sure|no idea|good question|sounds \w+) "
)
_SWAPS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<new>.+? )(?:, )?(?:instead of|rather than|not) (?P<old>.+)",
        r"not (?P<old>.+? )(?:,|but) (?:but )?(?P<new>.+)",
        r"(?:change|swap|replace|switch) (?P<old>.+? )(?:to|for|with) (?P<new>.+)",
    )
]


def as_steps(calls: Sequence[tuple[str, dict[str, Any]]]) -> list[Document]:
    return [{"action": action, "args": args} for action, args in calls]


class FollowUp:
    def __init__(self, source: str, plan: Plan, app: App) -> None:
        self.source, self.plan, self.app = source, plan, app
        self.profiles = {profile.name: profile for profile in app.profiles}
        self.steps = [step for step in plan.calls if step.action in self.profiles]

    def read(self, tokens: Sequence[Token]) -> Document:
        """The document for a reply. Raises `Unsure`."""
        rest = after(_SECOND_THOUGHTS, tokens)
        said = trim(tokens if rest is None else rest)
        remainder = [] if _NO_THANKS.match(spelled(tokens)) else after(_GIVING_UP, said)
        if remainder is not None:
            instead = read_request(self.source, remainder, self.app) if trim(remainder) else []
            dropped = self._revision(self._added(instead), drop=[step.id for step in self.plan.calls])
            return dropped if instead else dropped | {"message": "All right, I have dropped that."}
        if not said:
            raise Unsure("I found no answer or request in that.")
        if document := self._leave_out(trim(tokens)) or self._leave_out(said) or self._swap(said):
            return document
        if document := self._hold_back(said) or self._answer_and_more(said):
            return document

        corrects = rest is not None or any(token.word == "instead" for token in said[-1:])
        said = trim(said[:-1]) if said[-1].word == "instead" else said
        adds = not corrects and bool(
            {tokens[0].word, tokens[-1].word} & {"and", "also", "plus", "then", "too", "as well"}
            or any(token.word == "also" for token in tokens[:4])
        )
        if (value := after(_CORRECTING, said)) is not None and (corrects or not self._narrows(said)):
            try:
                return self._answer(value, corrects=True)
            except Ambiguous:
                raise
            except Unsure:
                pass  # It may still be a command of its own: "change the delivery address".
        if (document := self._extend_list(said, adds)) is not None:
            return document
        try:
            calls = read_request(self.source, said, self.app)
        except Unsure as unread:
            try:
                return self._answer(said, corrects=corrects)
            except Unsure as unanswered:
                if adds and (more := self._more_of_the_same(said)):
                    return more
                failure = unread if self._is_request(said) else unanswered
                hint = " If that is the answer, put it in quotation marks." * self._asks_for_text()
                raise Unsure(f"{failure}{hint}") from None
        if not adds and not self._is_request(said) and any(args for _, args in calls):
            with suppress(Unsure):
                return self._answer(said, corrects=corrects)
        return self._with_calls(calls, adds=adds, corrects=corrects)

    def _revision(self, steps: list[Document], drop: Sequence[str] = ()) -> Document:
        return {"revises": True, "steps": steps} | ({"drop": list(drop)} if drop else {})

    def _added(self, calls: Sequence[tuple[str, dict[str, Any]]]) -> list[Document]:
        """Steps with ids that the plan does not have, which is how a revision adds."""
        taken = {step.id for step in self.plan.steps}
        fresh = (f"s{n}" for n in itertools.count(1) if f"s{n}" not in taken)
        return [{"id": next(fresh), **step} for step in as_steps(calls)]

    def _change(self, step: Step, args: dict[str, Any]) -> Document:
        for name, value in args.items():
            if isinstance(value, dict) and isinstance(step.args.get(name), dict):
                args = args | {name: step.args[name] | value}
        return {"id": step.id, "action": step.action, "args": args}

    def _narrows(self, tokens: Sequence[Token]) -> bool:
        """ "Only 3" is a correction, except in an app whose own commands start that way: "only 2024"."""
        examples = (example for profile in self.app.profiles for example in profile.examples)
        return tokens[0].word == "only" and any(text.lower().startswith("only ") for text in examples)

    def _is_request(self, tokens: Sequence[Token]) -> bool:
        if not tokens:
            return False
        clause = next(openings(self.source, tokens, self.app.verbs))
        shows = bool(clause.verb.senses & english.READING_SENSES) and len(tokens) > 1
        own = clause.mood == "command" and (shows or self.app.opens_command(clause, 0))
        return own or clause.mood in ("question", "musing")

    def _with_calls(self, calls: list[tuple[str, dict[str, Any]]], *, adds: bool, corrects: bool) -> Document:
        """A whole command may restate an open step ("add 6 cokes"), join the plan, or change the topic."""
        if adds:
            return self._revision(self._added(calls))
        action, args = calls[0]
        same = [step for step in self.steps if step.action == action]
        for step in same:
            asked = self._asked(step)
            agrees = all(_same(step.args[n], v) for n, v in args.items() if n in step.args and n not in asked)
            if (asked and agrees) or (corrects and (len(same) == 1 or self._anchors(step, args))):
                return self._revision([self._change(step, args), *self._added(calls[1:])])
        return {"revises": False, "steps": as_steps(calls)}

    def _more_of_the_same(self, tokens: Sequence[Token]) -> Document | None:
        """ "And milk": another call like the plan's last one that writes and takes values."""
        last = next((step for step in reversed(self.steps) if step.writes and step.args), None)
        if last is None:
            return None
        profile = self.profiles[last.action]
        options = readings(Clause(self.source, tokens, "answer"), profile, self.app)
        if not options or options[0].unread or not self._plausible(options[0], last):
            return None
        args = Call(profile, options[0].filled).args
        return (
            self._revision(self._added([(last.action, args)]))
            if profile.subject in options[0].filled
            else None
        )

    def _holders(self, tokens: Sequence[Token]) -> list[tuple[Step, str, Any]]:
        """The steps that hold the value these words name, each with the parameter and the value."""
        while tokens and tokens[0].word in english.DETERMINERS:
            tokens = tokens[1:]
        keys = {key_of(spelled(tokens)), *(key_of(str(token.value)) for token in tokens if len(tokens) == 1)}
        return [
            (step, name, item)
            for step in self.steps
            for name, value in step.args.items()
            for item in (value if isinstance(value, list) else [value])
            if tokens and item is not None and key_of(str(item)) in keys
        ]

    def _leave_out(self, tokens: Sequence[Token]) -> Document | None:
        named = after(_LEAVING_OUT, tokens)
        holders = self._holders(named) if named else []
        if len(holders) != 1 or not isinstance(holders[0][2], str):
            return None
        step, name, item = holders[0]
        profile = self.profiles[step.action]
        if tokens[0].word in profile.verbs:
            return None  # "Remove the pears" repeats a plan to remove them.
        if isinstance(step.args[name], list) and len(step.args[name]) > 1:
            return self._revision([self._change(step, {name: [v for v in step.args[name] if v != item]})])
        is_subject = profile.subject is not None and profile.subject.path == (name,)
        return self._revision([], drop=[step.id]) if is_subject else None

    def _hold_back(self, tokens: Sequence[Token]) -> Document | None:
        """ "Don't check out yet" drops the step that "check out" would make."""
        unwanted = [token for token in after(_NOT_THAT_STEP, tokens) or () if token.word != "yet"]
        with suppress(Unsure):
            (action, args), *others = read_request(self.source, unwanted, self.app)
            steps = [step for step in self.steps if step.action == action]
            steps = [step for step in steps if all(_same(step.args.get(n), v) for n, v in args.items())]
            if len(steps) == 1 and not others:
                return self._revision([], drop=[steps[0].id])
        return None

    def _answer_and_more(self, tokens: Sequence[Token]) -> Document | None:
        """ "6, and then check out": a bare answer, and further steps after it."""
        at = next((at for at, token in enumerate(tokens) if token.word in english.SEPARATORS), 0)
        if not at or tokens[0].kind == "word" or not self.plan.pending_params:
            return None
        with suppress(Unsure):
            answered = self._answer(tokens[:at], corrects=False)["steps"]
            calls = read_request(self.source, tokens[at:], self.app)
            waiting = [step for step in self.steps if self._asked(step) and step.id != answered[0]["id"]]
            if not any(self._anchors(step, args) for step in waiting for _, args in calls):
                return self._revision([*answered, *self._added(calls)])
        return None

    def _swap(self, tokens: Sequence[Token]) -> Document | None:
        """ "Pears instead of apples", "not 3, 4": the old value says which step and parameter."""
        tokens = after(_CORRECTING, tokens) or tokens if tokens[0].word == "make" else tokens
        starts = list(itertools.accumulate((len(token.word) + 1 for token in tokens), initial=0))
        for match in filter(None, (pattern.fullmatch(spelled(tokens)) for pattern in _SWAPS)):
            old, new = (
                [t for t, start in zip(tokens, starts, strict=False) if start in range(*match.span(group))]
                for group in ("old", "new")
            )
            holders = self._holders(old)
            if len(holders) != 1 or not new:
                continue
            step, name, item = holders[0]
            profile = self.profiles[step.action]
            options = readings(Clause(self.source, new, "answer"), profile, self.app, frozenset({name}))
            if options and not options[0].unread:
                args = Call(profile, options[0].filled).args
                if isinstance(args.get(name), list):
                    args[name] = [
                        v for was in step.args[name] for v in (args[name] if was == item else [was])
                    ]
                return self._revision([self._change(step, args)])
        return None

    def _extend_list(self, tokens: Sequence[Token], adds: bool) -> Document | None:
        items = after(re.compile("(?:add|include) "), tokens) or (tokens if adds else None)
        lists = [(s, slot) for s in self.steps for slot in self.profiles[s.action].slots if slot.many]
        if not items or len(lists) != 1:
            return None
        step, slot = lists[0]
        name, clause = slot.path[0], Clause(self.source, items, "answer")
        options = readings(clause, self.profiles[step.action], self.app, frozenset({name}))
        if (
            not options
            or options[0].unread
            or set(options[0].filled) != {slot}
            or self.app.opens_command(clause, 0)
        ):
            return None
        had = step.args.get(name) or []
        if len(slot.path) > 1 or not isinstance(had, list):
            return None
        more = [item for item in options[0].values[0].value if item not in had]
        return self._revision([self._change(step, {name: [*had, *more]})])

    def _asked(self, step: Step) -> frozenset[str]:
        return frozenset(q.name.split(".")[0] for q in self.plan.pending_params if q.step_id == step.id)

    def _anchors(self, step: Step, args: dict[str, Any]) -> bool:
        """Whether the reply repeats one of the step's own values, as "6 pears" does."""
        return any(isinstance(v, str) and _same(step.args.get(name), v) for name, v in args.items())

    def _answer(self, tokens: Sequence[Token], *, corrects: bool) -> Document:
        if self._is_request(tokens) or _NO_ANSWER.match(spelled(tokens)):
            raise Unsure(f"I could not read {quoted(self.source)} as an answer.")
        if not self._asks_for_text():
            tokens = before(_AFTERTHOUGHT, after(_HEDGE, tokens) or tokens)
        for_each = any(token.word == "each" for token in tokens[-1:])
        changes: dict[str, Document] = {}
        for part in divide(tokens[: len(tokens) - for_each], lambda run, _: self._read_part(run, corrects)):
            # In a correction, the order of the parameters is no guide to which one is meant.
            reading = choose(part, margin=0.15 if self.plan.pending_params else 0.3)
            args = Call(reading.profile, reading.filled).args
            for step in self._targets(reading.profile, args, changes, corrects, for_each):
                changes[step.id] = self._change(step, changes.get(step.id, {}).get("args", {}) | args)
        return self._revision(list(changes.values()))

    def _read_part(self, tokens: Sequence[Token], corrects: bool) -> Part:
        for opening in (WISH, _CORRECTING, _ANSWERING):
            # What is asked for as free text is kept whole: "it is broken" is a reason as it stands.
            if opening is _CORRECTING or not self._asks_for_text() or tokens[0].word == "call":
                tokens = after(opening, tokens) or tokens
        clause = Clause(self.source, tokens, "answer")
        chat = all(token.word in english.SMALL_TALK | english.FUNCTION_WORDS for token in tokens)
        options = []
        for step in self.steps:
            for reading in readings(clause, self.profiles[step.action], self.app, self._asked(step)):
                if self._plausible(reading, step) and not (chat and not any(v.known for v in reading.values)):
                    options.append(
                        replace(reading, cost=reading.cost - bool(self._asked(step) and not corrects))
                    )
        return Part(clause, sorted(options, key=lambda reading: reading.cost))

    def _asks_for_text(self) -> bool:
        return any(
            slot.kind == "text" and slot.path[0] in self._asked(step)
            for step in self.steps
            for slot in self.profiles[step.action].slots
        )

    def _plausible(self, reading: Reading, step: Step) -> bool:
        """Loose words replace a value that was not asked for only if they are of its kind."""

        def fits(slot: Slot, text: str, announced: bool) -> bool:
            if announced or slot.path[0] in self._asked(step):
                return True
            was = replace(slot, examples=[str(step.args.get(slot.path[0], "")), *slot.examples])
            return slot.kind == "name" and (resembles(text, was, self.app) or text.istitle())

        return all(
            fits(v.slot, str(v.value), reading.clause.typed(v.start, v.end) != v.value and not v.slot.many)
            for v in reading.values
            if v.slot.kind in ("name", "text") and not v.known
        )

    def _targets(
        self,
        profile: Profile,
        args: dict[str, Any],
        done: dict[str, Document],
        corrects: bool,
        for_each: bool,
    ) -> list[Step]:
        steps = [step for step in self.steps if step.action == profile.name]
        anchored = [step for step in steps if self._anchors(step, args)]
        subject = profile.subject.path[0] if profile.subject else None
        waiting = [
            step
            for step in anchored or steps
            if self._asked(step) & args.keys() - done.get(step.id, {}).get("args", {}).keys()
            # "2 pears" does not say how many apples.
            and (
                corrects
                or step in anchored
                or subject not in args.keys() & step.args.keys() - self._asked(step)
            )
        ]
        if waiting:
            return waiting if for_each else waiting[:1]
        changeable = (anchored or steps) if args and (corrects or done) else []
        changeable = [s for s in changeable if not args.keys() & done.get(s.id, {}).get("args", {}).keys()]
        if len(changeable) == 1 or (changeable and for_each):
            return changeable
        if changeable:
            raise Ambiguous("I could not tell which step to change. Name it with the new value.")
        raise Unsure(f"I could not tell what {quoted(self.source)} is for.")


def _same(one: Any, other: Any) -> bool:
    return key_of(str(one)) == key_of(str(other))
