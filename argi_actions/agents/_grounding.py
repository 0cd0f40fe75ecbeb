"""How the results that a model was shown can ground the values in its later tool calls."""

from collections.abc import Collection, Mapping
from typing import Any

from argi_actions.agents._session import Session
from argi_actions.plans import Source
from argi_actions.plans._forms import escape, form_of
from argi_actions.plans._steps import CallStep
from argi_actions.plans._tree import leaves, parse, rewrite, unparse, walk
from argi_actions.tools import Tool
from argi_actions.tools._coerce import Path

# Shorter text is part of another text too often by chance.
_SHORTEST_PART = 4


def as_plan_data(tool: Tool, args: Mapping[str, Any], session: Session) -> dict[str, Any]:
    """A tool call's arguments as a plan's. A grounded value copied from a result becomes a reference to it.

    So does any value that only an untrusted result has, so that it is labelled.
    """
    grounded = {name for name, parameter in tool.params.items() if parameter.grounded}
    trusted = _origins(
        session, session.results.keys() - session.untrusted if grounded or session.untrusted else ()
    )
    said = " ".join(session.said).casefold()
    untrusted = {
        key: origin
        for key, origin in _origins(session, session.untrusted).items()
        if key not in trusted and str(key[1]).casefold() not in said
    }

    def written(name: str, value: object) -> object:
        origins = trusted | untrusted if name in grounded else untrusted

        def traced(leaf: object, _: Path) -> object:
            origin = origins.get((type(leaf), leaf)) if isinstance(leaf, str | int | float) else None
            return parse(origin) if origin else leaf

        if name in grounded or any(traced(leaf, path) is not leaf for path, leaf in leaves(value)):
            # An object that looks like a form is written as a literal, which cannot hold a reference.
            has_literal = any(form_of(part) for _, part in walk(value))
            return escape(value) if has_literal else unparse(rewrite(value, traced))
        # In a plan, empty text is a missing value. A tool call often means it, as in an edit that deletes.
        return {"literal": ""} if value == "" else escape(value)

    return {name: written(name, value) for name, value in args.items()}


def _origins(session: Session, names: Collection[str]) -> dict[tuple[type, object], dict[str, object]]:
    """A reference to each value in these results. The latest result that has a value wins."""
    return {
        (type(leaf), leaf): {"from_result": name, "path": list(path)}
        for name, data in session.results.items()
        if name in names
        for path, leaf in leaves(data)
        if leaf is not None
    }


def without_echoes(result: Any, step: CallStep) -> Any:
    """A result with None for each value that only repeats what the model made up for that call."""
    inferred = [value for name, value in step.args.items() if step.sources.get(name) == Source.INFERRED]
    made_up = {_letters(leaf) for _, leaf in leaves(inferred)}

    def kept(value: object, _: Path) -> object:
        text = _letters(value)
        is_part = len(text) >= _SHORTEST_PART and any(text in each for each in made_up)
        return None if is_part or text in made_up else value

    return rewrite(result, kept) if made_up else result


def _letters(value: object) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))
