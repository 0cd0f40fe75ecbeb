"""A later message of a conversation: an answer, an addition, a correction, giving up, or a new request."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from argi_actions.local import _english as english
from argi_actions.local._clauses import CORRECTING, WISH, after, before, is_dictated, placed, spelled, trim
from argi_actions.local._request import Ambiguous, Document, Unread, Unsure, quoted, read_request
from argi_actions.local._revising import Calls, Question, Step, Steps, for_one_of, new_plan, revision
from argi_actions.local._tokens import Token
from argi_actions.local._values import plain_number

_SECOND_THOUGHTS = re.compile(
    r"(?:(?:oh|ah|hmm|um|ok|okay|well) |[,.!-] )*(?:(?:no|nope|nah|actually|wait|sorry|oops|whoops"
    r"|on second thoughts?|hang on|hold on|i forgot(?: to)?|what about|how about) (?:[,.!:-] )*)+"
)
_GIVING_UP = re.compile(
    r"(?:never mind(?: that| it)?|nvm|(?:forget|cancel|scrap|scratch|drop|skip|leave|stop|abort|undo)"
    r"(?: about)?(?: it| that| this| everything| all| it all| all that| the plan| the whole thing)?"
    r"|do not (?:bother|worry(?: about it)?|do (?:it|that))|i (?:have )?changed my mind|i give up|not (?:now|anymore)"
    r"|i (?:will not|do not want to|would rather not)(?: (?:give|say|tell|share|do)(?: you)?(?: it| that)?)?"
    r"|i do not (?:want|need) (?:it|that|them|any)(?: anymore| any more| after all)?) (?=$|[,.;!] |and )"
)
_NO_THANKS = re.compile(r"no (?:, )?(?:thanks|thank you) (?:[.!] )?$")
_ADDING = english.words("and also plus then too as_well addition top")
_AS_WELL = re.compile(r"(?:, )?(?:too|also|as well|in addition|on top(?: of that)?) ")
_INSTEAD = re.compile(r"instead (?:of (?:it|that|them|those) )?")
_ONLY = re.compile(r"(?:(?:i|we) )?(?:(?:only|just) (?:want |need |keep |do )?|keep (?:only |just )?)")
_NOTHING_ELSE = re.compile(r"only |(?:, |and )?nothing else ")
_MORE = {"more": 1, "extra": 1, "another": 1, "fewer": -1, "less": -1}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NOT_THAT_STEP = re.compile(r"(?:do not|no need to|i do not want to) ")
_LEAVING_OUT = re.compile(
    r"(?:forget(?: about)?|never mind|drop|skip|remove|cancel|scratch|leave out|take out|without|not|no"
    r"|i do not (?:want|need)|do not (?:add|include)) "
)
_SWAPS = [
    re.compile(r"(?:make (?:it|that) )?(?P<new>.+? )(?:, )?(?:instead of|rather than|not) (?P<old>.+)"),
    re.compile(r"not (?P<old>.+? )(?:,|but) (?:but )?(?P<new>.+)"),
    re.compile(r"(?:change|swap|replace|switch) (?P<old>.+? )(?:to|for|with) (?P<new>.+)"),
]
_BOTH = re.compile(
    rf"(?:(?:i want |keep |do |add )?both (?:of them )?|add (?:it |that |them )?|{_AS_WELL.pattern}|[,.!] |please )+"
)
_NEITHER = re.compile(r"(?:no (?:, )?)?(?:neither|never mind(?: that)?|nvm) ")
_REPLACE = re.compile(r"(?:no (?:, )?)?(?:instead(?: of)?|replace|swap) (?:it |that |them |those )?")


class FollowUp:
    """Reads one message against the open plan. `last` are the steps of the latest plan that took values."""

    def __init__(self, tokens: Sequence[Token], plan: Steps, last: list[Step]) -> None:
        self.tokens, self.plan, self.last = tokens, plan, last
        self.source, self.steps, self.app = plan.source, plan.steps, plan.app
        rest = after(_SECOND_THOUGHTS, tokens)
        whole = trim(tokens if rest is None else rest)
        words = whole if is_dictated(whole) else before(_INSTEAD, before(_AS_WELL, whole))
        self.said = trim([token for token in words if token.word != "also"] if words[1:] else words)
        around = {token.word for token in tokens if token not in self.said}
        self.adds = "instead" not in around and not around.isdisjoint(_ADDING)
        denies = re.search(r"^(?:\w+ |, )?(?:no|nope|nah) [,.!-]|\bi mean", spelled(tokens))
        self.replaces = not self.adds and bool(denies or "instead" in around)
        self.kept = before(_NOTHING_ELSE, after(_ONLY, self.said) or self.said)
        self.only = "just" in around or len(self.kept) < len(self.said)
        self.hesitates = not self.adds and (self.replaces or self.only or rest is not None)

    def read(self) -> Document:
        """The document for the message. Raises `Unsure`."""
        said = self.said
        remainder = [] if _NO_THANKS.match(spelled(self.tokens)) else after(_GIVING_UP, said)
        if self.steps and remainder is not None:
            instead = read_request(self.source, remainder, self.app) if trim(remainder) else []
            dropped = revision(self.plan.added(instead), self.steps)
            return dropped if instead else dropped | {"message": "All right, I have dropped that."}
        if not said:
            raise Ambiguous("I found no answer or request in that.")
        if document := self._more():
            return document
        if not self.steps:
            return new_plan(self._calls(said))
        without = self._leave_out(trim(self.tokens)) or self._leave_out(said)
        changed = without or self._swap() or self._keep_only() or self._hold_back()
        return changed or self._answer_and_more() or self._answer_or_calls()

    def _answer_and_more(self) -> Document | None:
        """ "6, and then check out": a bare answer, and further steps after it."""
        at = next((at for at, token in enumerate(self.said) if token.word in english.SEPARATORS), 0)
        if at and self.said[0].kind != "word" and self.plan.waits:
            with suppress(Unsure):
                answered = self.plan.answer(self.said[:at], corrects=False)["steps"]
                calls = read_request(self.source, self.said[at:], self.app)
                waiting = [step for step in self.steps if step.asked and step.id != answered[0]["id"]]
                if not any(step.is_named_by(args) for step in waiting for _, args in calls):
                    return revision([*answered, *self.plan.added(calls)])
        return None

    def _answer_or_calls(self) -> Document:
        said, plan = self.said, self.plan
        if (value := after(CORRECTING, said)) is not None:
            with suppress(Unread):  # It may still be a command of its own: "change the delivery address".
                return plan.answer(value, corrects=True)
        try:
            calls = self._calls(said)
        except Unsure as unread:
            items = said[1:] if said[0].word in ("add", "include") else said if self.adds else ()
            for step in self.steps:  # "Add flowers" may be one more item for a step's list.
                lists = frozenset(slot.path[0] for slot in step.profile.slots if slot.many)
                if len(more := plan.calls_like(step, items, lists)) == 1 and more[0][1].keys() == lists:
                    return self._join(more)
            named = spelled(self.kept).strip()
            if self.only and named.startswith("the ") and not plan.waits:
                raise Ambiguous(f"The open plan does not have {quoted(named)}.") from None
            try:
                return plan.answer(self.kept, corrects=self.hesitates)
            except Unread as unanswered:
                hint = " If that is the answer, put it in quotation marks." * plan.asks_for_text
                raise Unread(f"{unread if plan.is_request(said) else unanswered}{hint}") from None
        if plan.waits and not self.adds and any(args for _, args in calls):
            with suppress(Unsure):
                return plan.answer(said, corrects=False)
        return self._with_calls(calls)

    def _calls(self, said: Sequence[Token]) -> Calls:
        """What the words call for. With no verb of their own, they continue the last action."""
        # A number alone is more likely a slip or a correction, and a correction after the run comes too late.
        may_continue = self.adds or any(token.kind != "number" for token in said)
        continued: Calls = []
        if self.plan.is_fragment(said) and may_continue and (self.steps or not self.replaces):
            for step in reversed(self.last):
                calls = self.plan.calls_like(step, said)
                if calls and all(step.profile.key in args for _, args in calls):
                    continued = calls
                    break
        try:
            own = read_request(self.source, said, self.app)
        except Unsure:
            if not continued:
                raise
            return continued
        profile = self.app.named[own[0][0]]
        differs = bool(continued) and profile.name != continued[0][0]
        names_it = differs and any(token.stem in profile.noun_stems | profile.verb_stems for token in said)
        if not continued or names_it or "bare" in profile.moods:  # Its examples have no verb: "only 2024".
            return own
        if differs and not (self.adds or self.hesitates):
            raise Ambiguous(f"Say what to do with {quoted(self.source)}.")  # "3 eggs", after a removal.
        return continued

    def _with_calls(self, calls: Calls) -> Document:
        """Whole calls restate a step ("add 6 cokes"), join the plan, replace a step, or change the topic."""
        args, profile = calls[0][1], self.app.named[calls[0][0]]
        alike = [step for step in self.steps if step.profile is profile]
        named = [step for step in alike if step.is_named_by(args) or profile.key not in args]
        if self.adds:
            # "And eggs", after a price check, belongs with no plan that was set aside for that check.
            is_apart = profile.reads and not alike and any(step.profile is profile for step in self.last)
            return new_plan(calls) if is_apart else self._join(calls)
        for step in alike:
            if step.asked and step.agrees(args):
                return self._change(step, calls)
        if named and (self.hesitates or (len(named) == 1 and named[0].asked)):
            return for_one_of(named, lambda step: self._change(step, calls))
        if self.replaces and alike:
            return self._replace(alike, calls)
        if any(not profile.needs.isdisjoint(step.profile.gives) for step in self.steps):
            return new_plan(calls)  # "Export it": the planner puts it after the steps that it needs.
        is_fragment = bool(alike) and self.plan.is_fragment(self.said)
        only_looks = all(self.app.named[name].reads for name, _ in calls)
        is_settled = self.plan.started or self.plan.waits or all(step.profile.reads for step in self.steps)
        if only_looks or (is_settled and not (self.hesitates or is_fragment)):
            return new_plan(calls)
        repeats = any(step.is_named_by(args) or not profile.key for step in alike)
        if self.hesitates or repeats or (is_fragment and "add" not in profile.senses):
            raise self._add_or_replace((named if repeats else alike) or self.steps, calls)
        return self._join(calls)

    def _change(self, step: Step, calls: Calls) -> Document:
        return revision([step.changed(calls[0][1]), *self.plan.added(calls[1:])])

    def _replace(self, steps: list[Step], calls: Calls) -> Document:
        if all(step.profile.name == calls[0][0] for step in steps):
            return for_one_of(steps, lambda step: self._change(step, calls))
        return revision(self.plan.added(calls), steps)

    def _join(self, calls: Calls) -> Document:
        (action, args), last = calls[0], self.steps[-1]
        for step in self.steps:
            lists = [name for name, value in args.items() if isinstance(value, list) and name in step.args]
            if step.profile.name == action and lists == list(args) and len(lists) == 1:
                had = list(step.args[lists[0]] or [])
                longer = {lists[0]: had + [item for item in args[lists[0]] if item not in had]}
                return self._change(step, [(action, longer), *calls[1:]])
        # Naming the checkout after the new steps puts them before it.
        pays = "pay" in last.profile.senses and not last.profile.slots and self.tokens[0].word != "then"
        is_earlier = pays and args and not self.app.named[action].reads
        return revision([*self.plan.added(calls), *([last.changed({})] if is_earlier else [])])

    def _add_or_replace(self, steps: list[Step], calls: Calls) -> Question:
        def answer(tokens: Sequence[Token]) -> Document | None:
            if _BOTH.fullmatch(spelled(tokens)):
                return self._join(calls)
            if _NEITHER.fullmatch(spelled(tokens)):
                return revision([self.steps[0].changed({})])
            if (old := after(_REPLACE, tokens)) is None:
                return None
            named = [step for step in steps if not old or any(step.items_named(old))]
            return self._replace(named, calls) if named else None

        typed = quoted(self.source[self.said[0].start : self.said[-1].end])
        return Question(f'Is {typed} in addition to the plan, or instead? Say "both" or "instead".', answer)

    def _more(self) -> Document | None:
        """ "2 more" raises the open step's amount. Once that has run, it asks for the 2 alone."""
        said = after(WISH, self.said) or after(CORRECTING, self.said) or self.said
        verb = said[0].word if said[0].word in self.app.verbs else None
        marks = [token for token in said if token.word in _MORE]
        if len(marks) != 1 or self.plan.asks_for_text:
            return None
        mark, values = marks[0], [token for token in said[bool(verb) :] if token not in marks]
        if mark.word == "another" and all(token.kind != "number" for token in values):
            values.insert(0, replace(mark, kind="number", word="1", value=Decimal(1)))
        elif not values or (values[0].kind != "number" and values[0].word not in english.UNITS):
            return None
        amounts: dict[Step, tuple[str, Decimal]] = {}
        for step in self.last:
            adds = verb == "add" and "remove" not in step.profile.senses
            calls = self.plan.calls_like(step, values) if adds or verb in (None, *step.profile.verbs) else []
            args = calls[0][1] if len(calls) == 1 else {}
            numbers = [s for s in step.profile.slots if s.kind == "number" and not s.identifies]
            for name in [s.path[0] for s in numbers if s.counts or mark.word != "another"]:
                was = step.args.get(name)
                if name in args and _NUMBER.fullmatch(str(was)) and step.agrees(args | {name: was}):
                    amounts[step] = name, _MORE[mark.word] * Decimal(str(args[name]))

        def revise(step: Step) -> Document:
            name, by = amounts[step]
            total = Decimal(str(step.args[name])) + by
            if total < 0 < total - by:
                raise Ambiguous(f"There are only {step.args[name]}. Please say the new amount.")
            if step in self.steps:
                return revision([step.changed({name: plain_number(total)})])
            sets = "change" in step.profile.senses
            if not sets and not (by > 0 and step.profile.senses & {"add", "remove", "transfer"}):
                raise Ambiguous("That plan is no longer open. Please say the whole request.")
            return new_plan([(step.profile.name, {**step.args, name: plain_number(total if sets else by)})])

        return for_one_of(list(amounts), revise) if amounts else None

    def _keep_only(self) -> Document | None:
        """ "Only the apples" drops all that it does not name."""
        if not self.only or self.adds:
            return None
        kept: dict[Step, list[object]] = {}
        pieces = itertools.groupby(self.kept, lambda token: token.word in english.SEPARATORS)
        for words in [list(piece) for is_separator, piece in pieces if not is_separator]:
            holders = self.plan.holders(words)
            found = [(step, item) for step, name, item in holders if name == step.profile.key]
            if not found and self.steps[1:] and words[0].kind == "number" and self.plan.holders(words[1:]):
                raise Ambiguous('Say "make it" to change the amount, or "only" with none to drop the rest.')
            if not found:
                return None
            for step, item in found:
                kept.setdefault(step, []).append(item)
        changes = [
            step.changed({step.profile.key: items} if isinstance(step.args[step.profile.key], list) else {})
            for step, items in kept.items()
        ]
        return revision(changes, [step for step in self.steps if step not in kept]) if kept else None

    def _leave_out(self, tokens: Sequence[Token]) -> Document | None:
        holders = self.plan.holders(after(_LEAVING_OUT, tokens) or ())
        if len(holders) != 1 or tokens[0].word in holders[0][0].profile.verbs:
            return None  # "Remove the pears" repeats a plan to remove them.
        step, name, item = holders[0]
        if isinstance(step.args[name], list) and len(step.args[name]) > 1:
            return revision([step.changed({name: [v for v in step.args[name] if v != item]})])
        return revision([], [step]) if name == step.profile.key else None

    def _hold_back(self) -> Document | None:
        """ "Don't check out yet" drops the step that "check out" would make."""
        unwanted = [token for token in after(_NOT_THAT_STEP, self.said) or () if token.word != "yet"]
        with suppress(Unsure):
            (action, args), *others = read_request(self.source, unwanted, self.app)
            steps = [s for s in self.steps if s.profile.name == action and args.keys() <= s.args.keys()]
            if len(steps := [step for step in steps if step.agrees(args)]) == 1 and not others:
                return revision([], steps)
        return None

    def _swap(self) -> Document | None:
        """ "Pears instead of apples", "not 3, 4": the old value says which step and parameter."""
        for match in filter(None, (pattern.fullmatch(spelled(self.said)) for pattern in _SWAPS)):
            old = [token for token, start in placed(self.said) if start in range(*match.span("old"))]
            new = [token for token, start in placed(self.said) if start in range(*match.span("new"))]
            if len(holders := self.plan.holders(old)) != 1:
                continue
            step, name, item = holders[0]
            if len(calls := self.plan.calls_like(step, new, frozenset({name}))) == 1:
                args = calls[0][1]
                if isinstance(args.get(name), list):
                    at = step.args[name].index(item)
                    args[name] = [*step.args[name][:at], *args[name], *step.args[name][at + 1 :]]
                return revision([step.changed(args)])
        return None
