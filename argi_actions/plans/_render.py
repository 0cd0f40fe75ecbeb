"""A plan for people. Whatever a user or a model wrote stays text, in every form."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Protocol

from argi_actions._text import printable
from argi_actions.plans._conditions import Condition
from argi_actions.plans._steps import (
    CallStep,
    ErrorStep,
    PendingActionStep,
    Step,
    reason_and_question,
    trees_of,
)
from argi_actions.plans._tree import Ask, Reference, Source, origin_of, parse, render

_HEADINGS = {
    "READY": "READY to run",
    "PENDING": "PENDING: it needs an answer",
    "ERROR": "ERROR: it cannot run",
}
_COLOURS = {"READY": "green", "PENDING": "yellow", "ERROR": "red"}
_SOURCES = {
    Source.USER: "from the user",
    Source.DEFAULT: "default",
    Source.RESULT: "from a result",
    Source.INFERRED: "inferred",
}
_APPROVALS = {"always": ", needs approval", "maybe": ", may need approval", "never": ""}
_TESTS = {
    "not_empty": "is not empty",
    "eq": "is",
    "ne": "is not",
    "lt": "is below",
    "le": "is at most",
    "gt": "is above",
    "ge": "is at least",
}
# All that Mermaid, Markdown or HTML could take for syntax: signs, emphasis, the start of a list, and
# "direction TB", which Mermaid obeys even inside a label.
_SYNTAX = re.compile(r"[^\w .,=?()-]|(?<![^\W_])_|_(?![^\W_])|^[\d -]|(?<=direction) ")


class Shown(Protocol):
    """What is shown of a `Plan`."""

    @property
    def steps(self) -> Sequence[Step]: ...
    @property
    def warnings(self) -> Sequence[str]: ...
    @property
    def status(self) -> str: ...
    @property
    def no_action(self) -> bool: ...


def show_value(value: object) -> str:
    """An argument's JSON in full: nothing that will run is cut from view."""
    return _text(render(parse(value)))


def _text(pieces: Iterable[str | Ask | Reference]) -> str:
    return "".join(piece if isinstance(piece, str) else _in_words(piece) for piece in pieces)


def _in_words(hole: Ask | Reference) -> str:
    if isinstance(hole, Ask):
        return "?"
    whole = "the item" if hole.form == "from_item" else f"the result of {hole.name}"
    return printable(f"{hole.path} of {whole}" if hole.path else whole)


def render_condition(when: Condition) -> Iterator[str | Ask | Reference]:
    yield from render(when.sides.get("value"))
    yield f" {_TESTS.get(when.test, f'is {when.test}')}"
    if "to" in when.sides:
        yield " "
        yield from render(when.sides["to"])


def _marks(step: CallStep) -> str:
    return ("writes" if step.writes else "reads") + _APPROVALS.get(step.approval, "")


def _details(step: CallStep) -> Iterator[tuple[str, str]]:
    trees = trees_of(step)
    if trees.for_each is not None:
        inferred = "  (inferred)" if step.items_source is Source.INFERRED else ""
        yield f"for each of {_text(render(trees.for_each))}{inferred}", "cyan"
    if trees.when:
        yield f"only if {_text(render_condition(trees.when))}", "cyan"
    for name, tree in trees.args.items():
        source = origin_of(tree)
        if step.args[name] is not None or source is not Source.DEFAULT:
            style = "magenta" if source is Source.INFERRED else ""
            yield f"{name} = {_text(render(tree))}  ({_SOURCES[source]})", style
    for question in step.questions if isinstance(step, PendingActionStep) else ():
        yield f"{question.name} = ?  {reason_and_question(question)}", "yellow"


def _lines(plan: Shown) -> Iterator[tuple[str, str]]:
    """Each line, with its colour in a terminal."""
    for step in plan.steps:
        if isinstance(step, ErrorStep):
            label = " ".join(filter(None, [step.id and f"{step.id}.", step.action and f"{step.action}:"]))
            yield printable(f"{label} {step.message}".strip()), "" if plan.no_action else "red"
        else:
            yield printable(f"{step.id}. {step.action} ({_marks(step)})"), "bold"
            yield from ((f"    {printable(line)}", style) for line, style in _details(step))
    yield from ((f"Warning: {printable(warning)}", "yellow") for warning in plan.warnings)


def _heading(plan: Shown) -> str:
    return "Nothing to do" if plan.no_action else f"The plan is {_HEADINGS[plan.status]}"


def explain(plan: Shown) -> str:
    return "\n".join([f"{_heading(plan)}.", *(line for line, _ in _lines(plan))])


def rich_panel(plan: Shown) -> object:
    from rich.panel import Panel
    from rich.text import Text

    body = Text("\n").join(Text(line, style) for line, style in _lines(plan))
    colour = "dim" if plan.no_action else _COLOURS[plan.status]
    return Panel(body, title=_heading(plan), title_align="left", border_style=colour, expand=False)


def html(plan: Shown) -> str:
    lines = [f"<b>{escape(line)}</b>" if style == "bold" else escape(line) for line, style in _lines(plan)]
    body = "\n".join(lines)
    frame = f"border-left:4px solid {_COLOURS[plan.status].replace('yellow', 'orange')};padding-left:1em"
    return f'<div style="{frame}"><b>{_heading(plan)}</b><pre style="white-space:pre-wrap">{body}</pre></div>'


def mermaid(plan: Shown) -> str:
    def label(*lines: str) -> str:
        return "<br/>".join(_SYNTAX.sub(lambda m: f"#{ord(m[0])};", printable(line)) for line in lines)

    nodes = {step.id: f"n{index}" for index, step in enumerate(plan.steps)}
    out = ["flowchart TD"]
    for index, step in enumerate(plan.steps):
        if isinstance(step, ErrorStep):
            out.append(f'    n{index}["{label(step.code, step.message)}"]:::error')
            continue
        text = label(f"{step.id}. {step.action} ({_marks(step)})", *(line for line, _ in _details(step)))
        kind = "pending" if isinstance(step, PendingActionStep) else "write" if step.writes else "read"
        out.append(f'    n{index}["{text}"]:::{kind}')
        sources = [nodes[used] for used in step.depends_on if used in nodes]
        out += [f"    {source} --> n{index}" for source in sources]
        if index and f"n{index - 1}" not in sources:
            out.append(f"    n{index - 1} -.-> n{index}")
    strokes = {"read": "#2563eb", "write": "#b45309", "pending": "#ca8a04", "error": "#dc2626"}
    return "\n".join(out + [f"    classDef {kind} stroke:{colour}" for kind, colour in strokes.items()])
