"""Evaluating a program into the steps of a plan. Look-ups and picks are asked for, and made by the caller."""

import ast
import datetime
import decimal
import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from argi_actions._json import canonical
from argi_actions._text import printable, shorten
from argi_actions.language._text import Phrase
from argi_actions.plans import Limits
from argi_actions.plans import _flow as flow
from argi_actions.plans._tree import evaluate, parse
from argi_actions.programs import _later as later
from argi_actions.programs._builtins import PLANNING
from argi_actions.programs._errors import NotFound, ProgramError, Waiting, suggestion, too_large
from argi_actions.programs._expressions import found
from argi_actions.programs._labels import choices_for, labels_for
from argi_actions.programs._later import as_json, known
from argi_actions.programs._operations import EXACT, as_text
from argi_actions.programs._program import Program
from argi_actions.programs._statements import Statements
from argi_actions.programs._values import (
    ANSWER,
    HIDDEN,
    LATER,
    UNTRUSTED,
    Mark,
    Meter,
    Value,
    from_result,
    marks_of,
)
from argi_actions.tools import Tool
from argi_actions.tools._coerce import Path
from argi_actions.tools._schema import Schema

_MOST_CHOICES = 200
# Binding checks each single value of an argument, which costs far more than a step here.
_STEPS_OF_A_LEAF = 8
_WHICH = Phrase("program.which", "Which {what} do you mean?")
_WHICH_ONE = Phrase("program.which_one", "Which one do you mean?")
_GONE = Phrase("program.gone", "What you chose is no longer among them.")


@dataclass(frozen=True)
class Read:
    """What a look-up gave: its `data` as a program holds it, or the `error` with which it failed."""

    data: Any = None
    error: str | None = None


@dataclass(frozen=True)
class LookUp:
    """A look-up to make. `is_private` if its arguments come from a hidden result."""

    tool: Tool
    args: dict[str, Any]
    is_private: bool


@dataclass(frozen=True)
class Pick:
    """A pick to make, of one of `items` or of `several`."""

    criterion: str
    items: list[Any]
    several: bool


@dataclass
class Question(Exception):
    """The program cannot go on until the user answers. The answer is stored under `key`."""

    key: str
    name: str
    text: str
    schema: Schema
    choices: Sequence[Any] = ()
    labels: Sequence[str] = ()
    reason: str | None = None


@dataclass
class Findings:
    """All that has come from outside, by the keys that an evaluation gave when it asked."""

    today: datetime.date
    reads: dict[str, Read] = field(default_factory=dict)
    picks: dict[str, list[int]] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)
    #: The results that a conversation has shown, and the ids of those that outsiders can write.
    results: Mapping[str, Any] = field(default_factory=dict)
    untrusted: Collection[str] = ()


class _Checkpoint(NamedTuple):
    """The state before a top-level line. What only grows is kept as its length."""

    line: int
    variables: dict[str, Value]
    steps: int = 0
    leaves: int = 0
    said: int = 0
    asked: int = 0
    first_write: str | None = None
    work: int = 0
    questions: int = 0


class Evaluation(Statements):
    """If `evaluate` leaves `wanted_reads` or `wanted_picks`, add those to the findings and call it again."""

    def __init__(self, program: Program, findings: Findings, meter: Meter) -> None:
        super().__init__(meter)
        self.program = program
        self.findings = findings
        self.limits: Limits = meter.limits
        self.wanted_reads: dict[str, LookUp] = {}
        self.wanted_picks: dict[str, Pick] = {}
        self.made_reads: dict[str, LookUp] = {}
        #: The steps of the plan document, and each known value in them by its step's id and its path.
        self.steps: list[dict[str, Any]] = []
        self.leaves: dict[Path, Value] = {}
        self.said: list[str] = []
        self.asked: list[str] = []
        #: The questions that the steps hold, by their keys.
        self._questions: dict[str, Question] = {}
        self._first_write: str | None = None
        self._in_writing_loop = False
        self._visits: Counter[ast.AST] = Counter()
        self._reads_awaited = 0
        self._reads_passed = 0
        self._top_level = {statement: at for at, statement in enumerate(program.tree.body)}
        self._checkpoint = _Checkpoint(0, {})
        #: The steps of work that were thrown away, to be done again.
        self.repeated_work = 0

    @property
    def waits(self) -> bool:
        return bool(self.wanted_reads or self.wanted_picks)

    def evaluate(self) -> None:
        """Raises `ProgramError`, `NotFound` or `Question`."""
        self._go_back()
        try:
            with decimal.localcontext(EXACT):
                self.run(self.program.tree.body[self._checkpoint.line :])
        except (Waiting, ProgramError, NotFound, Question) as stop:
            # A line that still waits may stop the program first, or lead it another way.
            if not self.waits or (isinstance(stop, ProgramError) and stop.code == "too_large"):
                raise
        except RecursionError:
            raise too_large("a value nests too deeply.") from None

    def _execute(self, statement: ast.stmt) -> None:
        if statement in self._top_level and not self.waits:
            self._checkpoint = _Checkpoint(
                self._top_level[statement],
                dict(self.variables),
                len(self.steps),
                len(self.leaves),
                len(self.said),
                len(self.asked),
                self._first_write,
                self.meter.steps,
                len(self._questions),
            )
        super()._execute(statement)

    def _go_back(self) -> None:
        """Return to the first top-level line that waited."""
        start = self._checkpoint
        self.variables, self._first_write = dict(start.variables), start.first_write
        del self.steps[start.steps :], self.said[start.said :], self.asked[start.asked :]
        while len(self.leaves) > start.leaves:
            self.leaves.popitem()
        while len(self._questions) > start.questions:
            self._questions.popitem()
        self.repeated_work += self.meter.steps - start.work
        self.meter.steps = start.work
        self.wanted_reads, self.wanted_picks = {}, {}
        self._reads_awaited = self._reads_passed = 0
        self._visits.clear()

    def goes_on_past(self, statement: ast.stmt) -> bool:
        """Look-ups are made in the order of their lines. Picks are collected, so that they share a model call."""
        awaits_read, self._reads_passed = self._reads_awaited > self._reads_passed, self._reads_awaited
        if awaits_read:
            # The statements around this one must stop too.
            self._reads_awaited += 1
        return not awaits_read and not self.program.writes_in(statement)

    @contextmanager
    def looping(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        before = self._in_writing_loop
        self._in_writing_loop = before or self.program.writes_in(node)
        try:
            yield
        finally:
            self._in_writing_loop = before

    def call(self, name: str, node: ast.Call) -> Value | None:
        if tool := self.program.functions.get(name):
            return self._call_tool(tool, node)
        if name not in PLANNING:
            return None
        given = dict(zip(PLANNING[name].replace("?", "").split(), node.args, strict=False))
        given |= {str(option.arg): option.value for option in node.keywords}
        match name:
            case "one":
                return self._one(node, given)
            case "pick" | "pick_all":
                return self._pick(
                    self.value(given["items"]), self.value(given["criterion"]), name == "pick_all"
                )
            case "ask":
                return self._ask(node, self.value(given["question"]))
            case "attempt":
                inner = given["look_up"]
                assert isinstance(inner, ast.Call) and isinstance(inner.func, ast.Name)
                return self._call_tool(self.program.functions[inner.func.id], inner, may_fail=True)
            case "say":
                self._say(given["text"])
            case "result":
                return self._shown_result(known(self.value(given["id"])))
            case "today":
                return Value(self.findings.today)
        return Value(None)

    def _call_tool(self, tool: Tool, node: ast.Call, *, may_fail: bool = False) -> Value:
        args = dict(zip(tool.params, self.each(self.value, node.args), strict=False))
        given = self.each(self._keyword, node.keywords)
        for name, value in (pair for pairs in given for pair in pairs):
            if name in args:
                raise ProgramError(
                    f"{tool.name} is given one argument twice. To change a field, use **{{**old, ...}}."
                )
            if value.influence and tool.parameter(name) is None:
                # Binding would quote the name, which may come from a result.
                raise ProgramError(f"** gives {tool.name} a name that is not one of its parameters.")
            args[name] = value
        self.meter.read(*map(found, args.values()))
        why = f"the result of {tool.name}"
        if tool.name in self.program.lookups:
            waits_for = [each for value in args.values() for each in later.stand_ins(value)]
            if results := [each for each in waits_for if isinstance(each, later.Result)]:
                why = results[0].why
            elif self._first_write and not self._in_writing_loop:
                why = (
                    f"{tool.name} comes after the write {self._first_write}, so it is a step too. "
                    "Read first, and write last"
                )
            else:
                return self._look_up(tool, args, may_fail)
            if may_fail or tool.name not in self.program.actions:
                raise ProgramError(
                    f"{tool.name} can only be called while planning. Read first, and write last."
                )
        return self._record(tool, args, why)

    def _keyword(self, option: ast.keyword) -> list[tuple[str, Value]]:
        if option.arg:
            return [(option.arg, self.value(option.value))]
        pairs = self.unpacked(option.value)
        return [(str(key.data), value.marked(key.influence)) for key, value in pairs]

    def _written(self, tool: Tool, args: Mapping[str, Value], step_id: str, leaves: dict[Path, Value]) -> Any:
        self.meter.spend(sum(map(self.meter.size_of, args.values())) // 8)
        self.meter.spend(_STEPS_OF_A_LEAF * sum(_count_leaves(value.data) for value in args.values()))
        schemas = {name: parameter.schema for name in args if (parameter := tool.parameter(name))}
        return {
            name: later.written(value, schemas.get(name, {}), (step_id, "args", name), leaves)
            for name, value in args.items()
        }

    def _record(self, tool: Tool, args: Mapping[str, Value], why: str) -> Value:
        if len(self.steps) >= self.limits.steps:
            raise too_large(
                f"it makes more than the limit of {self.limits.steps:,} steps. Act on fewer items."
            )
        self._ask_once(tool, args)
        step_id = f"s{len(self.steps) + 1}"
        step = {"id": step_id, "action": tool.name, "args": self._written(tool, args, step_id, self.leaves)}
        if self.when:
            sides = {"value": self.when.value, **({"to": self.when.to} if self.when.to else {})}
            step["when"] = {"is": self.when.test} | {
                name: later.written(found(side), {}, (step_id, "when", name), self.leaves)
                for name, side in sides.items()
            }
        result: later.StandIn = later.Result(step_id, tool.returns or {}, why)
        if self.for_each:
            step["for_each"] = later.written(self.for_each, {}, (step_id, "for_each"), self.leaves)
            result = later.EachResult(later.Result(step_id, flow.list_of(tool.returns), why))
        self.steps.append(step)
        if not tool.read_only:
            self._first_write = self._first_write or tool.name
        return Value(result, frozenset({LATER}))

    def _ask_once(self, tool: Tool, args: Mapping[str, Value]) -> None:
        """Each `ask` in a plan is a question of its own. So a program waits for an answer that it uses twice."""
        for question in _questions(tool, args):
            if first := self._questions.get(question.key):
                raise first if first.schema or not question.schema else question
            self._questions[question.key] = question

    def _look_up(self, tool: Tool, args: Mapping[str, Value], may_fail: bool) -> Value:
        for question in _questions(tool, args):
            raise question
        data = {name: _unescaped(each) for name, each in self._written(tool, args, "", {}).items()}
        key, given = canonical([tool.name, data]), marks_of(args.values()) | self.influence
        if (read := self.findings.reads.get(key)) is None:
            self.wanted_reads[key] = LookUp(tool, data, HIDDEN in given)
            self._reads_awaited += 1
            if len(self.findings.reads) + len(self.wanted_reads) > (limit := self.limits.program_lookups):
                raise too_large(
                    f"it makes more than the limit of {limit:,} look-ups. Filter before you look up."
                )
            raise Waiting
        marks = {Mark("query", mark.detail) if mark.kind == "literal" else mark for mark in given}
        marks |= {Mark("read", tool.name), *[UNTRUSTED] * tool.untrusted, *[HIDDEN] * (not tool.show_result)}
        if read.error is not None and not may_fail:
            cause = "." if marks & {HIDDEN, UNTRUSTED} else f": {printable(shorten(read.error, 500))}"
            raise ProgramError(f"the look-up {tool.name} failed{cause}", "lookup_failed")
        if read.error is None:
            self.made_reads[key] = LookUp(tool, data, HIDDEN in given)
        return Value(read.data, frozenset(marks))

    def _shown_result(self, name: Value) -> Value:
        results = self.findings.results
        if not isinstance(name.data, str) or name.data not in results:
            raise ProgramError(
                f"{name.shown()} is not a result that has been shown ({suggestion('', results)})."
            )
        marks = name.influence | {
            Mark("read", name.data),
            *[UNTRUSTED] * (name.data in self.findings.untrusted),
        }
        value = Value(from_result(results[name.data], {}), marks)
        self.meter.spend(self.meter.size_of(value) // 8)
        return value

    def _key_of(self, node: ast.Call) -> str:
        """Names this call among all that the program makes, the same in every pass."""
        self._visits[node] += 1
        return f"{node.lineno}:{node.col_offset}:{self._visits[node]}"

    def _for_user(self, value: Value, function: str) -> str:
        """Text that goes into the dialogue, and so to the model in a later turn."""
        if HIDDEN in value.marks | self.influence:
            raise ProgramError(
                f"{function} cannot use a hidden result. Only pass such a result to an action."
            )
        return as_text(self.meter, known(value))

    def _candidates(self, value: Value) -> list[Value]:
        if isinstance(value.data, dict | str):
            raise ProgramError("this needs a list. For the values of a dict, use .values().")
        self.meter.spend(self.meter.size_of(known(value)) // 16)
        return [item.marked(value.influence) for item in self.items(value)]

    def _one(self, node: ast.Call, given: Mapping[str, ast.expr]) -> Value:
        key, values = self._key_of(node), self.value(given["items"])
        items = self._candidates(values)
        # An item that was reached twice is still one item.
        if len(items) > 1:
            items = list({canonical(as_json(item.data)): item for item in items}.values())
        if len(items) == 1 and key not in self.findings.answers:
            return items[0]
        noun, wanted = self.program.subject_of(node)
        what = self._for_user(self.value(given["what"]), "one") if "what" in given else ""
        if not items:
            found(values)
            raise NotFound(what or (f"{noun} ({wanted})" if noun and wanted else noun or wanted))
        if HIDDEN in values.marks:
            raise ProgramError(
                "one got several items of a hidden result, which no question can show. Filter more."
            )
        if len(items) > _MOST_CHOICES:
            raise ProgramError(f"one got {len(items):,} items, which are too many to ask about. Filter more.")
        if self.waits:
            raise Waiting
        choices, reason = choices_for([item.data for item in items]), None
        if key in self.findings.answers:
            if self.findings.answers[key] in choices:
                return items[choices.index(self.findings.answers[key])]
            # Only one may be left, which need not be the one that was chosen.
            reason = _GONE()
        labels = labels_for([item.data for item in items])
        text = _WHICH(what=what) if what else _WHICH_ONE()
        raise Question(
            key, noun.replace(" ", "_") or "item", text, {"enum": choices}, choices, labels, reason
        )

    def _pick(self, values: Value, wanted: Value, several: bool) -> Value:
        items, criterion = self._candidates(values), self._for_user(wanted, "pick")
        self._for_user(Value("", values.marks), "pick")
        pick = Pick(criterion, [as_json(item.data) for item in items], several)
        key = hashlib.sha256(canonical([criterion, pick.items, several]).encode()).hexdigest()[:24]
        chosen = self.findings.picks.get(key) if items else []
        if chosen is None:
            if len(items) > self.limits.items:
                raise too_large(f"pick takes at most {self.limits.items:,} items. Filter them first.")
            self.wanted_picks[key] = pick
            if len(self.findings.picks) + len(self.wanted_picks) > self.limits.picks:
                raise too_large(f"it makes more than the limit of {self.limits.picks:,} picks. Use pick_all.")
            raise Waiting
        influence = values.influence | wanted.influence
        if not chosen:
            unfound = Mark("unfound", shorten(criterion, 200))
            return Value([] if several else None, influence | {unfound})
        return (self.meter.sequence([items[at] for at in chosen]) if several else items[chosen[0]]).marked(
            influence
        )

    def _ask(self, node: ast.Call, question: Value) -> Value:
        key = self._key_of(node)
        if key in self.findings.answers:
            return Value(from_result(self.findings.answers[key], {}), frozenset({ANSWER}))
        if UNTRUSTED in question.marks:
            # The model is shown an open question in later turns.
            raise ProgramError(
                "ask cannot use an untrusted value. Show it with say, and ask in your own words."
            )
        self.asked.append(self._for_user(question, "ask"))
        return Value(later.Asked(self.asked[-1], key), frozenset({LATER}))

    def _say(self, node: ast.expr) -> None:
        """What depends on the run is left out, and the answer after the run gives it."""
        try:
            value = self.value(node)
        except later.NotKnownYet:
            if self.program.writes_in(node):
                raise
            return
        if LATER not in value.marks and not (self.when or self.for_each):
            self.said.append(self._for_user(value, "say"))
            self.meter.allow(sum(map(len, self.said)))


def _questions(tool: Tool, args: Mapping[str, Value]) -> Iterator[Question]:
    """A question for each answer that these arguments wait for."""
    for name, value in args.items():
        for asked in later.stand_ins(value):
            if isinstance(asked, later.Asked):
                parameter = tool.parameter(name) if value.data is asked else None
                yield Question(asked.key, name, asked.question, parameter.schema if parameter else {})


def _count_leaves(data: object) -> int:
    if not isinstance(data, list | tuple | dict):
        return 1
    return 1 + sum(map(_count_leaves, data.values() if isinstance(data, dict) else data))


def _unescaped(written: object) -> object:
    """A look-up takes its arguments as plain data, and not as a plan document writes them."""
    return evaluate(parse(written), str) if isinstance(written, dict | list) else written
