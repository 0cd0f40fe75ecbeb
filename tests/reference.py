"""Writes docs/reference.md from the code. Run: python -m tests.reference"""

import dataclasses
import enum
import importlib
import inspect
import re
import typing

from tests.docs import ROOT

PAGE = ROOT / "docs/reference.md"
_SUBMODULES = """
    errors tools plans planning language execution execution.temporal storage chat conversation conversation.a2a
    conversation.openviking agents agents.a2a sql local adapters.openai adapters.anthropic adapters.instructor
    adapters.langchain adapters.adk adapters.agentscope adapters.mcp adapters.openapi
    testing evals studio
"""
MODULES = ["argi_actions", *(f"argi_actions.{name}" for name in _SUBMODULES.split())]
# Methods that only the library's own layers call.
_INTERNAL = {"check_together", "dump_result", "load_result", "result_problems",
    "inexact_parts", "shown_args", "unstorable_result",
    "lacks", "typed", "look", "start", "command", "advance", "policy",
    "context_gives", "safe_to_repeat", "parameter", "renamed", "refused", "failed"}  # fmt: skip
_MADE_BY_THE_LIBRARY = {"Tool", "McpTools", "Team"}
_OPENING = """\
# API reference

These are the public names, and they keep working in later releases. Everything else is internal. A method marked
*async twin* also has a form with an `a` before its name. `python -m tests.reference` writes this page from the code.
"""


class _Shown(str):
    __repr__ = str.__str__


def signature(function):
    """Names and defaults. The types are in the source, where an editor shows them."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and not isinstance(
            default, bool | int | float | str | tuple | None
        ):
            default = _Shown("...")
        elif isinstance(default, enum.Enum):
            default = default.value
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_"):
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


def summary(thing):
    text = inspect.cleandoc(
        vars(thing).get("__doc__") or "" if inspect.isclass(thing) else thing.__doc__ or ""
    )
    generated = inspect.isclass(thing) and text.startswith(f"{thing.__name__}(")
    return "" if generated else re.sub(r"\s+", " ", text.partition("\n\n")[0])


def public_bases(kind):
    exported = {name for module in map(importlib.import_module, MODULES) for name in module.__all__}
    return [base.__name__ for base in kind.__mro__[1:] if base.__name__ in exported][:1]


def methods(kind):
    own = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("argi_actions") and (base is kind or not public_bases(kind)):
            own |= {
                name: member for name, member in vars(base).items() if not name.startswith(("_", "test_"))
            }
    for name, member in own.items():
        if getattr(member, "__name__", "").startswith("a") and name[1:] in own:
            continue
        is_property = isinstance(member, property)
        function = member.fget if is_property else getattr(member, "__func__", member)
        if inspect.isfunction(function) and name not in _INTERNAL:
            twin = " *(async twin)*" if f"a{name}" in own else ""
            about = summary(own[f"a{name}"] if twin else function)
            yield f"- `.{name}{'' if is_property else signature(function)}`{twin} {about}".rstrip()


def describe(name, thing):
    if typing.get_origin(thing):
        spelled = re.sub(r"\b(?:[a-z_]+\.)+", "", str(thing))
        return [f"### `{name}`", f"A type: `{spelled}`"]
    if inspect.isclass(thing) and issubclass(thing, enum.Enum):
        return [f"### `{name}`", summary(thing), ", ".join(f"`{member.name}`" for member in thing)]
    made_by_hand = inspect.isfunction(thing) or dataclasses.is_dataclass(thing) or "__init__" in vars(thing)
    call = f"`{name}{signature(thing)}`" if made_by_hand and not getattr(thing, "_is_protocol", False) else ""
    if not inspect.isclass(thing):
        return [f"### `{name}`", call, summary(thing)]
    about = " ".join([summary(thing), *(f"It extends `{base}`." for base in public_bases(thing))]).strip()
    return [f"### `{name}`", "" if name in _MADE_BY_THE_LIBRARY else call, about, "\n".join(methods(thing))]


def reference():
    parts, seen = [_OPENING.strip()], set()
    for module in map(importlib.import_module, MODULES):
        members = {name: getattr(module, name) for name in sorted(module.__all__)}
        above = [f"`{name}`" for name, thing in members.items() if id(thing) in seen]
        parts += [f"## `{module.__name__}`", above and f"Described above: {', '.join(above)}."]
        for name, thing in members.items():
            if id(thing) not in seen:
                seen.add(id(thing))
                parts += describe(name, thing)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
