"""A parsed program, with the actions that it may call."""

import ast
from collections.abc import Mapping

from argi_actions.programs._syntax import called_names, parse, python_name
from argi_actions.tools import Tool

_MOST_WORDS_QUOTED = 4


class Program:
    """`actions` may become steps, and `lookups` may be called while planning. Raises `ProgramError`."""

    def __init__(self, source: str, actions: Mapping[str, Tool], lookups: Mapping[str, Tool]) -> None:
        self.source = source
        self.tree = parse(source)
        self.actions = actions
        self.lookups = lookups
        #: Every tool, by the name that a program calls it.
        self.functions = spelled_names({**actions, **lookups})
        #: The names of all the functions that it calls.
        self.called = called_names(self.tree)
        self._writes: dict[ast.AST, bool] = {}

    def tools_in(self, node: ast.AST) -> list[Tool]:
        names = self.called if node is self.tree else called_names(node)
        return [self.functions[name] for name in names if name in self.functions]

    def writes_in(self, node: ast.AST) -> bool:
        if node not in self._writes:
            self._writes[node] = any(not tool.read_only for tool in self.tools_in(node))
        return self._writes[node]

    def subject_of(self, call: ast.Call) -> tuple[str, str]:
        """Words for what a `one` looks for: the name that it is given, and the texts that it is searched by."""
        assigned = {
            node.targets[0].id: node.value
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }
        name = next((name for name, value in assigned.items() if call in ast.walk(value)), "")
        searched = call.args[0] if call.args else call
        searched = assigned.get(searched.id, searched) if isinstance(searched, ast.Name) else searched
        keys = {node.slice for node in ast.walk(searched) if isinstance(node, ast.Subscript)}
        constants = [
            node for node in ast.walk(searched) if isinstance(node, ast.Constant) and node not in keys
        ]
        texts = list(dict.fromkeys(f'"{c.value[:60]}"' for c in constants if isinstance(c.value, str)))
        wanted = f"({', '.join(texts[:_MOST_WORDS_QUOTED])})" if texts else ""
        return name.replace("_", " ") if len(name) > 2 else "item", wanted


def spelled_names(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    """The tools by their names in a program. Where two would be spelled alike, the second gets an underscore."""
    spelled = {name: tool for name, tool in tools.items() if python_name(name) == name}
    for name in sorted(tools.keys() - spelled.keys()):
        free = python_name(name)
        while free in spelled:
            free += "_"
        spelled[free] = tools[name]
    return spelled
