"""The forms that an MCP client shows its user. The protocol allows only flat fields of simple types."""

from collections.abc import Sequence
from typing import Any

from argi_actions._text import printable, quoted
from argi_actions.plans import PendingParam
from argi_actions.plans._frozen import thaw
from argi_actions.plans._steps import reason_and_question
from argi_actions.tools import Approval
from argi_actions.tools._schema import own_branches

Form = tuple[str, dict[str, Any]]

_KEPT = {
    "string": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "boolean": (),
}
_FORMATS = ("date", "date-time", "email", "uri")


def approval_form(approval: Approval) -> Form:
    lines = [f"Approve {approval.action}?"]
    lines += [f"{printable(name)}: {quoted(value, None)}" for name, value in approval.args.items()]
    if approval.quote is not None:
        lines.append(f"Quoted at {quoted(approval.quote, None)}")
    # Some clients accept a form that has no fields without showing it.
    return "\n".join(lines), _object({"approve": {"type": "boolean", "title": "Approve"}})


def questions_form(action: str, questions: Sequence[PendingParam]) -> Form:
    lines = [reason_and_question(asked) for asked in questions]
    message = "\n".join([f"{action} needs more information.", *lines])
    return message, _object({asked.name: _field(asked) for asked in questions})


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _field(asked: PendingParam) -> dict[str, Any]:
    schema = thaw(asked.schema)
    kinds = [each for each in own_branches(schema) if each.get("type") != "null"]
    kind = str(kinds[0].get("type")) if len(kinds) == 1 else ""
    field = {"type": "string", "title": asked.question}
    if kind not in _KEPT:
        # Binding reads a list or an object from JSON text.
        return field | ({"description": "As JSON."} if kind in ("array", "object") else {})
    if asked.choices and kind == "string" and not asked.reason:
        return {**field, "enum": list(asked.choices)}
    if kinds[0].get("format") in _FORMATS:
        field["format"] = kinds[0]["format"]
    # After a near miss the choices are only the closest, and others are valid too.
    hint = {"description": f"Such as {', '.join(map(quoted, asked.choices[:10]))}."} if asked.choices else {}
    return field | hint | {"type": kind} | {key: kinds[0][key] for key in _KEPT[kind] if key in kinds[0]}
