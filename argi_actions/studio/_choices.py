"""The live choices that an editor offers."""

from collections.abc import Mapping
from typing import Any

from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._runtime import live_choices, report_crash

_MOST_CHOICES = 500


async def offered_choices(
    tool: Tool, values: Mapping[str, Any], context: ActionContext
) -> dict[str, dict[str, list[Any]]]:
    """The `choices` and `labels` of each parameter. One that is left out gets a plain field."""
    found: dict[str, dict[str, list[Any]]] = {}
    for name, parameter in tool.params.items():
        if parameter.live_choices is None or parameter.sensitive:
            continue
        try:
            offered = await live_choices(parameter, values, context)
        except Exception as error:
            report_crash(f"The choices of {name}", error, context)
            continue
        if len(offered) <= _MOST_CHOICES:
            found[name] = {"choices": offered, "labels": [offered.label_of(each) for each in offered]}
    return found
