"""A parsed program, with the actions that it may call."""

import ast
from collections.abc import Mapping

from argi_actions.programs._names import spelled_names
from argi_actions.programs._syntax import parse
from argi_actions.tools import Tool

_MOST_WORDS_QUOTED = 4


class Program:
    """`actions` may become steps, and `lookups` may be called while planning. Raises `ProgramError`."""

    def __init__(self, source: str, actions: Mapping[str, Tool], lookups: Mapping[str, Tool]) -> None:
        self.source = source
        self.tree, calls = parse(source)
        self.actions = actions
        self.lookups = lookups
        #: Every tool, by the name that a program calls it.
        self.functions = spelled_names({**actions, **lookups})
        #: The names of all the functions that it calls.
        self.called = [name.id for name in calls]
        #: The tools among those, in the order of the text.
        self.tools = [self.functions[name] for name in self.called if name in self.functions]
        self._writes = {
            name for name in calls if name.id in self.functions and not self.functions[name.id].read_only
        }
        self._writes_in: dict[ast.AST, bool] = {}

    @property
    def writes(self) -> bool:
        return bool(self._writes)

    def writes_in(self, node: ast.stmt | ast.expr) -> bool:
        if node not in self._writes_in:
            is_near = any(
                node.lineno <= name.lineno <= (node.end_lineno or name.lineno) for name in self._writes
            )
            self._writes_in[node] = is_near and not self._writes.isdisjoint(ast.walk(node))
        return self._writes_in[node]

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
        wanted = ", ".join(texts[:_MOST_WORDS_QUOTED])
        return name.replace("_", " ") if len(name) > 2 else "", wanted
