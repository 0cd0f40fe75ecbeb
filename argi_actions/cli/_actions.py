"""`argi actions`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from rich.text import Text

from argi_actions.cli._display import Screen, text
from argi_actions.cli._loading import load_app
from argi_actions.cli._options import AppArgument, BaseUrlOption, JsonOption
from argi_actions.tools import Tool
from argi_actions.tools._registry import as_registry


def command(spec: AppArgument, as_json: JsonOption = False, base_url: BaseUrlOption = None) -> None:
    """List what an app can do."""
    tools = as_registry(load_app(spec, base_url=base_url).actions)
    if as_json:
        print(json.dumps([_as_json(tool) for tool in tools]))
    else:
        show_actions(Screen(), list(tools))


def show_actions(screen: Screen, tools: list[Tool]) -> None:
    for tool in tools:
        parameters = ", ".join(
            f"{p.name}{'' if p.required else '?'}: {_type_of(p.schema)}" for p in tool.params.values()
        )
        marks = text(", ".join(_marks(tool)), "green" if tool.read_only else "yellow")
        screen.show(Text.assemble(text(tool.name, "bold"), text(f"({parameters})  "), marks))
        if tool.description:
            screen.say(" ".join(tool.description.split("\n\n")[0].split()), indent=4)
        if tool.examples:
            screen.say("Say: " + ", ".join(f'"{request}"' for request in list(tool.examples)[:2]), "dim", 4)


def _marks(tool: Tool) -> Iterator[str]:
    yield "reads" if tool.read_only else "writes"
    if callable(tool.approval):
        yield "may need approval"
    elif tool.approval:
        yield "needs approval" if tool.approval is True else f"needs approval from {tool.approval}"
    if tool.undo:
        yield "can be undone"


def _type_of(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"][:8])) + (" | ..." if len(schema["enum"]) > 8 else "")
    if branches := schema.get("anyOf"):
        return " | ".join(_type_of(b) for b in branches if isinstance(b, dict) and b.get("type") != "null")
    if isinstance(schema.get("items"), dict):
        return f"[{_type_of(schema['items'])}]"
    kind = schema.get("format") or schema.get("type") or ("object" if "$ref" in schema else "any")
    return " | ".join(name for name in kind if name != "null") if isinstance(kind, list) else str(kind)


def _as_json(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "returns": tool.returns,
        "read_only": tool.read_only,
        "idempotent": tool.idempotent,
        "approval": "computed" if callable(tool.approval) else tool.approval,
        "undo": tool.undo is not None,
        "examples": list(tool.examples),
        "fingerprint": tool.fingerprint,
    }
