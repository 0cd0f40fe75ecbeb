"""Given steps, bound and executed against functions that record their calls. No model takes part."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from argi_actions import ExecutionResult, Plan, PlanExecutor, Planner, Tool


class Replay:
    """`functions` have `name`, `description`, `parameters` and perhaps `returns`. `answer(n)` is call n's result."""

    def __init__(
        self, functions: Iterable[Mapping[str, Any]], answer: Callable[[int], Any] = lambda _: None
    ) -> None:
        self._calls: list[dict[str, Any]] = []
        self._answer = answer
        self._planner = Planner(actions=[self._tool(function) for function in functions])
        self._executor = PlanExecutor(self._planner.registry)

    def _tool(self, function: Mapping[str, Any]) -> Tool:
        def record(**args: Any) -> Any:
            self._calls.append({"action": function["name"], "args": args})
            return self._answer(len(self._calls) - 1)

        described = function["name"], function["description"], function["parameters"]
        return Tool.from_schema(*described, record, returns=function.get("returns"))

    def run(
        self, steps: list[dict[str, Any]], request: str
    ) -> tuple[Plan, ExecutionResult, list[dict[str, Any]]]:
        """The plan, its run, and the calls that were made. The executor is tried whatever the status."""
        self._calls = []
        plan = self._planner.bind(json.dumps({"steps": steps}), request)
        return plan, self._executor.execute(plan), self._calls


def same(one: Any, other: Any) -> bool:
    """Equal as JSON values: 2 is 2.0, but true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
