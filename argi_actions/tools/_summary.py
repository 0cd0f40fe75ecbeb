"""`@action(summary=...)`: the app's own wording of one call."""

import inspect
import re
import string
from collections.abc import Callable, Collection, Mapping
from typing import Any

from argi_actions.errors import UsageError
from argi_actions.language._text import variants
from argi_actions.tools._callback import Callback

#: What may follow the colon of a field: "label", a currency such as "EUR", or decimal places such as ".2f".
_SPEC = re.compile(r"|label|[A-Z]{3}|,?\.\d?\df")


def read_summary(
    given: str | Mapping[str, str] | Callable[..., Any] | None,
    action: str,
    parameters: Collection[str],
    **sources: Any,
) -> str | Callback | None:
    """A template or a callback, checked against the parameters. `sources` are for the callback."""
    if given is None:
        return None
    if callable(given):
        if inspect.iscoroutinefunction(given):
            raise UsageError(
                f"Action {action!r}: its summary only words a call, so make it a plain function."
            )
        return Callback(given, f"Action {action!r}: its summary", offered=parameters, **sources)
    wording = variants(given)
    for template in [given] if isinstance(given, str) else given.values():
        try:
            _check_template(template, parameters)
        except ValueError as error:
            raise UsageError(
                f"Action {action!r}: the summary {template!r} cannot be used: {error}."
            ) from None
    return wording


def _check_template(template: str, parameters: Collection[str]) -> None:
    for _, field, spec, conversion in string.Formatter().parse(template):
        if field is None:
            continue
        if field.partition(".")[0] not in parameters:
            raise ValueError(f"{field!r} is not a parameter. They are: {', '.join(parameters) or 'none'}")
        if conversion or not _SPEC.fullmatch(spec or ""):
            raise ValueError(f"write {{{field}}}, {{{field}:label}}, {{{field}:.2f}} or {{{field}:EUR}}")


def fill(template: str, show: Callable[[str, str], str]) -> str:
    """The template with `show(field, spec)` in place of each field."""
    return "".join(
        text + ("" if field is None else show(field, spec or ""))
        for text, field, spec, _ in string.Formatter().parse(template)
    )
