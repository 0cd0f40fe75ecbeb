"""A plan for people. Whatever a user or a model wrote stays text, in every form."""

import re
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, Any

from argi_actions._text import printable, quoted
from argi_actions.plans.forms import form_of, path_of
from argi_actions.plans.steps import Call, ErrorStep, PendingActionStep, Source, reason_and_question

if TYPE_CHECKING:
    from argi_actions.plans.plan import Plan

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


def show_value(value: Any) -> str:
    """A bound value in full: nothing that will run is cut from view."""
    match form_of(value):
        case "literal":
            return quoted(value["literal"], None)
        case "ask":
            return "?"
        case "join":
            return " + ".join(map(show_value, value["join"]))
        case "from_step" | "from_item" as form:
            whole = "the item" if form == "from_item" else f"the result of {value['from_step']}"
            path = ".".join(map(str, path_of(value)))
            return printable(f"{path} of {whole}" if path else whole)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(k, None)}: {show_value(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(show_value, value))}]" if isinstance(value, list) else quoted(value, None)


def _marks(step: Call) -> str:
    return ("writes" if step.writes else "reads") + _APPROVALS.get(step.approval, "")


def _details(step: Call) -> Iterator[tuple[str, str]]:
    if step.for_each is not None:
        inferred = "  (inferred)" if step.items_source is Source.INFERRED else ""
        yield f"for each of {show_value(step.for_each)}{inferred}", "cyan"
    if step.when:
        test = str(step.when.get("is"))
        other = f" {show_value(step.when['to'])}" if "to" in step.when else ""
        yield f"only if {show_value(step.when.get('value'))} {_TESTS.get(test, f'is {test}')}{other}", "cyan"
    for name, value in step.args.items():
        source = step.sources.get(name, Source.INFERRED)
        if value is not None or source is not Source.DEFAULT:
            style = "magenta" if source is Source.INFERRED else ""
            yield f"{name} = {show_value(value)}  ({_SOURCES[source]})", style
    for question in step.questions if isinstance(step, PendingActionStep) else ():
        yield f"{question.name} = ?  {reason_and_question(question)}", "yellow"


def _lines(plan: "Plan") -> Iterator[tuple[str, str]]:
    """Each line, with its colour in a terminal."""
    for step in plan.steps:
        if isinstance(step, ErrorStep):
            label = " ".join(filter(None, [step.id and f"{step.id}.", step.action and f"{step.action}:"]))
            yield printable(f"{label} {step.message}".strip()), "" if plan.no_action else "red"
        else:
            yield printable(f"{step.id}. {step.action} ({_marks(step)})"), "bold"
            yield from ((f"    {printable(line)}", style) for line, style in _details(step))
    yield from ((f"Warning: {printable(warning)}", "yellow") for warning in plan.warnings)


def _heading(plan: "Plan") -> str:
    return "Nothing to do" if plan.no_action else f"The plan is {_HEADINGS[plan.status]}"


def explain(plan: "Plan") -> str:
    return "\n".join([f"{_heading(plan)}.", *(line for line, _ in _lines(plan))])


def rich_panel(plan: "Plan") -> Any:
    from rich.panel import Panel
    from rich.text import Text

    body = Text("\n").join(Text(line, style) for line, style in _lines(plan))
    colour = "dim" if plan.no_action else _COLOURS[plan.status]
    return Panel(body, title=_heading(plan), title_align="left", border_style=colour, expand=False)


def html(plan: "Plan") -> str:
    lines = [f"<b>{escape(line)}</b>" if style == "bold" else escape(line) for line, style in _lines(plan)]
    body = "\n".join(lines)
    frame = f"border-left:4px solid {_COLOURS[plan.status].replace('yellow', 'orange')};padding-left:1em"
    return f'<div style="{frame}"><b>{_heading(plan)}</b><pre style="white-space:pre-wrap">{body}</pre></div>'


def mermaid(plan: "Plan") -> str:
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
