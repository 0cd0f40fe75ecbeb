"""A plan for people. Whatever a user or a model wrote stays text, in every form."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from argi_actions._text import printable
from argi_actions.language._text import Phrase, join, translate
from argi_actions.plans._conditions import Condition
from argi_actions.plans._steps import (
    CallStep,
    ErrorStep,
    PendingActionStep,
    Step,
    only_asks,
    reason_and_question,
    trees_of,
)
from argi_actions.plans._tree import Ask, Reference, Source, origin_of, parse, render
from argi_actions.plans._wording import Wording

_HEADINGS = {
    "READY": Phrase("plan.ready", "The plan is READY to run."),
    "PENDING": Phrase("plan.pending", "The plan is PENDING: it needs an answer."),
    "ERROR": Phrase("plan.error", "The plan is ERROR: it cannot run."),
}
_NOTHING = Phrase("plan.nothing", "Nothing to do.")
_ANSWER = Phrase("plan.answer", "Answer")
_WARNING = Phrase("plan.warning", "Warning: {warning}")
_COLOURS = {"READY": "green", "PENDING": "yellow", "ERROR": "red"}
_SOURCES = {
    Source.USER: Phrase("source.user", "from the user"),
    Source.DEFAULT: Phrase("source.default", "default"),
    Source.RESULT: Phrase("source.result", "from a result"),
    Source.INFERRED: Phrase("source.inferred", "inferred"),
    Source.UNTRUSTED: Phrase("source.untrusted", "from an untrusted result"),
    Source.FILE: Phrase("source.file", "read from a file"),
}
_STYLES = {Source.INFERRED: "magenta", Source.FILE: "magenta", Source.UNTRUSTED: "red"}
_EFFECTS = {True: Phrase("step.writes", "writes"), False: Phrase("step.reads", "reads")}
_APPROVALS = {
    "always": Phrase("step.needs_approval", "needs approval"),
    "maybe": Phrase("step.may_need_approval", "may need approval"),
}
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
    @property
    def is_answer(self) -> bool: ...
    @property
    def locale(self) -> str | None: ...


def show_value(value: object, locale: str | None = None) -> str:
    """An argument's JSON in full: nothing that will run is cut from view."""
    return Wording(locale=locale).value(parse(value))


def render_condition(when: Condition) -> Iterator[str | Ask | Reference]:
    yield from render(when.sides.get("value"))
    yield f" {_TESTS.get(when.test, f'is {when.test}')}"
    if "to" in when.sides:
        yield " "
        yield from render(when.sides["to"])


def _title(step: CallStep, locale: str | None) -> str:
    approval = _APPROVALS[step.approval]() if step.approval in _APPROVALS else None
    marks = translate(join([_EFFECTS[bool(step.writes)](), approval], ", "), locale)
    return f"{step.id}. {step.action} ({marks})"


def _details(step: CallStep, locale: str | None) -> Iterator[tuple[str, str]]:
    trees, wording = trees_of(step), Wording(step, locale)
    if step.summary:
        yield from ((line, "") for line in step.summary.split("\n"))
    if trees.for_each is not None:
        doubt = step.items_source if step.items_source in _STYLES else None
        note = f"  ({translate(_SOURCES[doubt](), locale)})" if doubt else ""
        yield wording.for_each(trees.for_each) + note, "cyan"
    if trees.when:
        yield wording.condition(trees.when), "cyan"
    for name, tree in trees.args.items():
        source = origin_of(tree)
        if step.args[name] is not None or source is not Source.DEFAULT:
            note = translate(_SOURCES[source](), locale)
            if lookups := step.origins.get(name):
                note = f"{note}: {', '.join(lookups)}"
            yield f"{name} = {wording.value(tree, (name,))}  ({note})", _STYLES.get(source, "")
    for question in step.questions if isinstance(step, PendingActionStep) else ():
        asked = translate(reason_and_question(question), locale)
        yield f"{question.name} = ?  {asked}" if question.path else asked, "yellow"
        for number, label in enumerate(question.labels, 1):
            yield f"    {number}. {translate(label, locale)}", "yellow"


def _lines(plan: Shown, locale: str | None) -> Iterator[tuple[str, str]]:
    """Each line, with its colour in a terminal."""
    for step in plan.steps:
        if isinstance(step, PendingActionStep) and only_asks(step):
            yield from ((printable(line), style) for line, style in _details(step, locale))
        elif not isinstance(step, ErrorStep):
            yield printable(_title(step, locale)), "bold"
            yield from ((f"    {printable(line)}", style) for line, style in _details(step, locale))
        elif plan.is_answer:
            yield from ((printable(line), "") for line in step.message.splitlines())
        else:
            label = " ".join(filter(None, [step.id and f"{step.id}.", step.action and f"{step.action}:"]))
            message = translate(step.message, locale)
            yield printable(f"{label} {message}".strip()), "" if plan.no_action else "red"
    for warning in plan.warnings:
        yield printable(translate(_WARNING(warning=warning), locale)), "yellow"


def _heading(plan: Shown, locale: str | None) -> str:
    phrase = _ANSWER if plan.is_answer else _NOTHING if plan.no_action else _HEADINGS[plan.status]
    return translate(phrase(), locale)


def explain(plan: Shown, locale: str | None) -> str:
    lines = [line for line, _ in _lines(plan, locale)]
    if plan.is_answer:
        # Indented after the first, so that no line of an answer can pass for a step.
        return f"{_heading(plan, locale)}: " + "\n  ".join(lines)
    return "\n".join([_heading(plan, locale), *lines])


def rich_panel(plan: Shown) -> object:
    from rich.panel import Panel
    from rich.text import Text

    body = Text("\n").join(Text(line, style) for line, style in _lines(plan, plan.locale))
    colour = "dim" if plan.no_action else _COLOURS[plan.status]
    title = Text(_heading(plan, plan.locale).rstrip(".。"))
    return Panel(body, title=title, title_align="left", border_style=colour, expand=False)


def html(plan: Shown) -> str:
    from html import escape  # Its table of entities is slow to load, and only notebooks come here.

    lines = _lines(plan, plan.locale)
    body = "\n".join(f"<b>{escape(line)}</b>" if style == "bold" else escape(line) for line, style in lines)
    colour = "gray" if plan.no_action else _COLOURS[plan.status].replace("yellow", "orange")
    frame = f"border-left:4px solid {colour};padding-left:1em"
    title = escape(_heading(plan, plan.locale).rstrip(".。"))
    return f'<div style="{frame}"><b>{title}</b><pre style="white-space:pre-wrap">{body}</pre></div>'


def mermaid(plan: Shown) -> str:
    def label(*lines: str) -> str:
        return "<br/>".join(_SYNTAX.sub(lambda m: f"#{ord(m[0])};", printable(line)) for line in lines)

    nodes = {step.id: f"n{index}" for index, step in enumerate(plan.steps)}
    out = ["flowchart TD"]
    for index, step in enumerate(plan.steps):
        if isinstance(step, ErrorStep):
            title, style = (_heading(plan, plan.locale), "read") if plan.is_answer else (step.code, "error")
            out.append(f'    n{index}["{label(title, step.message)}"]:::{style}')
            continue
        text = label(_title(step, plan.locale), *(line for line, _ in _details(step, plan.locale)))
        kind = "pending" if isinstance(step, PendingActionStep) else "write" if step.writes else "read"
        out.append(f'    n{index}["{text}"]:::{kind}')
        sources = [nodes[used] for used in step.depends_on if used in nodes]
        out += [f"    {source} --> n{index}" for source in sources]
        if index and f"n{index - 1}" not in sources:
            out.append(f"    n{index - 1} -.-> n{index}")
    strokes = {"read": "#2563eb", "write": "#b45309", "pending": "#ca8a04", "error": "#dc2626"}
    return "\n".join(out + [f"    classDef {kind} stroke:{colour}" for kind, colour in strokes.items()])
