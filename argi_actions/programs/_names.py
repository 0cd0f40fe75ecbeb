"""The names by which a program calls actions. Prompts need these, and need no parser."""

import keyword
import re
from collections.abc import Mapping

from argi_actions.tools import Tool


def python_name(name: str) -> str:
    """How a program spells an action's name, which may hold dots or dashes."""
    spelled = re.sub(r"\W", "_", name).lstrip("_")
    if not spelled.isidentifier():
        return f"do_{spelled}"
    return f"{spelled}_" if keyword.iskeyword(spelled) else spelled


def spelled_names(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    """The tools by their names in a program. Where two would be spelled alike, the second gets an underscore."""
    spelled = {name: tool for name, tool in tools.items() if python_name(name) == name}
    for name in sorted(tools.keys() - spelled.keys()):
        free = python_name(name)
        while free in spelled:
            free += "_"
        spelled[free] = tools[name]
    return spelled
