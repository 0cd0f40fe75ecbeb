"""Names of tools and parameters that a provider would refuse: changed on the way out, and restored after."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from argi_actions.adapters._models import tool_schemas as _tool_schemas
from argi_actions.adapters._models import wire as _wire
from argi_actions.chat import ToolCall, ToolSpec

_PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_PORTABLE_PARAMETER = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def portable_name(name: str) -> str:
    """A name that every provider takes. It depends on `name` alone, so histories stay valid."""
    if _PORTABLE_NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]|^(?=[\d-])", "_", name)
    return f"{stem[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class ToolNames:
    """The names in one request. `rename_parameters` is for providers that also limit parameters' names."""

    def __init__(self, tools: Sequence[ToolSpec], *, rename_parameters: bool) -> None:
        self._originals = {portable_name(tool.name): tool.name for tool in tools}
        #: For each tool, its parameters that go under another name.
        self._renamed = {tool.name: _renamed_parameters(tool) for tool in tools if rename_parameters}

    def sent_tool(self, tool: ToolSpec) -> ToolSpec:
        schema = tool.parameters
        if renamed := self._renamed.get(tool.name):
            properties = {
                renamed.get(name, name): _tool_schemas.with_note(form, f"({name})")
                if name in renamed
                else form
                for name, form in schema["properties"].items()
            }
            required = [renamed.get(name, name) for name in schema.get("required", ())]
            schema = {**schema, "properties": properties, "required": required}
        elif self._originals.get(tool.name) == tool.name:
            return tool
        return ToolSpec(portable_name(tool.name), tool.description, schema, tool.deferred)

    def sent_call(self, call: ToolCall) -> ToolCall:
        if renamed := self._renamed.get(call.name):
            arguments = {renamed.get(key, key): value for key, value in _wire.arguments_object(call).items()}
            call = replace(call, arguments=json.dumps(arguments, ensure_ascii=False))
        return replace(call, name=portable_name(call.name))

    def received_call(self, call: ToolCall) -> ToolCall:
        name, arguments = self._originals.get(call.name, call.name), call.arguments
        for original, sent in self._renamed.get(name, {}).items():
            # Replaced in the text, since parsing would round numbers. The hash makes the name unmistakable.
            arguments = arguments.replace(f'"{sent}"', json.dumps(original, ensure_ascii=False))
        return ToolCall(call.id, name, arguments)


def _renamed_parameters(tool: ToolSpec) -> Mapping[str, str]:
    names = tool.parameters.get("properties", ())
    return {name: portable_name(name) for name in names if not _PORTABLE_PARAMETER.fullmatch(name)}
