"""What a model is told in the "program" style: the tools as typed stubs, and earlier plans as programs."""

import re
from collections.abc import Iterator, Sequence

from argi_actions.chat import Message
from argi_actions.planning._calls import document_in
from argi_actions.planning._catalog import describe_tool, record_types
from argi_actions.programs._names import python_name, spelled_names
from argi_actions.tools import Tool

_VERB = re.compile(r"^(?:get|find|list|search|fetch|read)_|_(?:details|by_\w+)$")
_SHORTEST_NAMED = 40
# JSON holds these as text, and a program does not.
_REAL_TYPES = {
    "number|string(decimal)": "number",
    "string(decimal)": "number",
    "string(date)": "date",
    "string(date-time)": "datetime",
}


def stubs(actions: Sequence[Tool], lookups: Sequence[Tool]) -> str:
    """Each tool once. A record type that several of them use is written out once, under a name."""
    tools = spelled_names({tool.name: tool for tool in (*lookups, *actions)})
    reads = {tool.name for tool in lookups}
    sections = {
        "Look-ups:": [_stub(name, tool) for name, tool in tools.items() if tool.name in reads],
        "Recorded calls:": [_stub(name, tool) for name, tool in tools.items() if tool.name not in reads],
    }
    text = "\n\n".join("\n".join([heading, *lines]) for heading, lines in sections.items() if lines)
    hints: dict[str, str] = {}
    for name, tool in tools.items():
        for hint, shape in record_types(tool, _VERB.sub("", name)):
            hints.setdefault(shape, hint)
    heading = "\n\nTypes:"
    for shape in sorted(hints, key=len, reverse=True):
        if len(shape) >= _SHORTEST_NAMED and text.count(shape) > 1:
            name = re.sub(r"[\W_]|(?<![su])s$", "", hints[shape].title()) or "Record"
            while f"type {name} = " in text:
                name += "2"
            text, heading = f"{text.replace(shape, name)}{heading}\ntype {name} = {shape}", ""
    for written, meant in _REAL_TYPES.items():
        text = text.replace(written, meant)
    return text


def _stub(name: str, tool: Tool) -> str:
    stub = describe_tool(tool if name == tool.name else tool.renamed(name)).replace(" [read-only]", "", 1)
    is_hidden = tool.read_only and not tool.show_result
    return stub + "\n  Its result is hidden: say and pick cannot use it." * is_hidden


def history_as_programs(history: Sequence[Message]) -> Iterator[Message]:
    """A conversation keeps its plans as documents. A model imitates its history, so it is shown programs."""
    for message in history:
        if (document := document_in(message)) is None:
            yield message
            continue
        told, lines = str(document.get("message") or ""), []
        if isinstance(document.get("program"), str):
            lines = [document["program"].strip(), f"# The user was told: {told!r}" if told else ""]
        else:
            for step in document.get("steps") or []:
                args = ", ".join(f"{name}={value!r}" for name, value in (step.get("args") or {}).items())
                lines.append(f"{python_name(str(step.get('action')))}({args})")
            lines.append(f"say({told!r})" if told else "")
        yield Message("assistant", "\n".join(["```python", *filter(None, lines), "```"]))
