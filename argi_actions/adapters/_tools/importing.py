"""What the importers of other frameworks' tools share."""

import asyncio
import inspect
import logging
import re
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from argi_actions._json import DECODER
from argi_actions._text import printable
from argi_actions.errors import UsageError
from argi_actions.tools import Tool
from argi_actions.tools._action import OptionArguments

logger = logging.getLogger("argi_actions.adapters")

T = TypeVar("T")

#: Options of `@action`, by a tool's own name. Those under "*" are for every tool.
Options = Mapping[str, OptionArguments]


@dataclass(frozen=True, slots=True)
class Foreign:
    """Another framework's tool. `call` takes the arguments as one dict, so that no name can clash."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    call: Callable[[dict[str, Any]], Coroutine[Any, Any, Any]]
    returns: Mapping[str, Any] | None = None
    defaults: OptionArguments = field(default_factory=lambda: OptionArguments())
    #: The plain or async function inside it, where the framework would call that on the event loop.
    inner: Callable[..., Any] | None = None


def listed(given: Any, kind: Any, hint: str) -> list[Any]:
    """One tool or several, each an instance of `kind`. `hint` says what is taken, for the error."""
    # Tools that are pydantic models are iterable themselves.
    tools = list(given) if isinstance(given, Iterable) and not hasattr(given, "name") else [given]
    if wrong := [tool for tool in tools if not isinstance(tool, kind)]:
        raise UsageError(f"import_tools takes {hint}, not {type(wrong[0]).__name__}.")
    return tools


def require_known(label: str, names: Iterable[str], known: Iterable[str]) -> None:
    if unknown := set(names).difference(known):
        raise UsageError(
            f"{label} names {min(unknown)!r}, which is not one of the tools: {', '.join(known) or 'none'}."
        )


def options_for(name: str, options: Options | None) -> OptionArguments:
    if options is None:
        return {}
    if not isinstance(options, Mapping) or not all(isinstance(each, Mapping) for each in options.values()):
        raise UsageError('options maps a tool\'s name to its options: {"search": {"read_only": True}}.')
    return {**options.get("*", {}), **options.get(name, {})}


def as_tools(native: Iterable[T], convert: Callable[[T], Foreign], options: Options | None) -> list[Tool]:
    """The tools that can be imported. Each of the others is logged, and only if none is left does it raise."""
    usable: list[tuple[Foreign, Tool]] = []
    left_out: dict[str, str] = {}
    names: dict[str, str] = {}
    for each in native:
        name = str(getattr(each, "name", None) or getattr(each, "__name__", "?"))
        try:
            foreign, tool = _without_options(convert(each))
            # A registry refuses two names that a provider would confuse.
            if (other := names.setdefault(re.sub("[.:/]", "_", tool.name), tool.name)) != tool.name:
                raise UsageError(f"Its name is too like {other!r}.")
            usable.append((foreign, tool))
        except Exception as error:
            left_out[name] = printable(f"The tool {name!r} cannot be imported: {error}")
    if left_out and not usable:
        raise UsageError("\n".join(left_out.values()))
    for problem in left_out.values():
        logger.warning("%s It was left out.", problem)
    # A mistake in the app's own options still raises.
    tools = [
        _as_tool(foreign, own) if (own := options_for(foreign.name, options)) else tool
        for foreign, tool in usable
    ]
    require_known("options", set(options or ()) - {"*", *left_out}, [tool.name for tool in tools])
    return tools


def _without_options(foreign: Foreign) -> tuple[Foreign, Tool]:
    """A tool can do without its output schema, which only checks references to its result."""
    try:
        return foreign, _as_tool(foreign, {})
    except Exception as error:
        if foreign.returns is None:
            raise
        usable = _without_options(replace(foreign, returns=None))
        logger.warning("The output schema of the tool %r is ignored: %s", foreign.name, printable(str(error)))
        return usable


def _as_tool(foreign: Foreign, options: OptionArguments) -> Tool:
    inner = foreign.inner
    blocks = inner and not (inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner))

    async def call(**args: Any) -> Any:
        # A plain function on the loop would hold up the run's timeout and the renewal of its lease.
        return await (asyncio.to_thread(asyncio.run, foreign.call(args)) if blocks else foreign.call(args))

    merged: OptionArguments = {**foreign.defaults, **options}
    return Tool.from_schema(
        foreign.name, foreign.description, foreign.parameters, call, returns=foreign.returns, **merged
    )


def decoded(text: str) -> Any:
    """Text that holds a JSON object or list becomes data, so that later steps can refer into it."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(text)
    return text
