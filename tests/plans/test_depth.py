"""The limit on a document's levels holds however its parts are written."""

import json

import pytest

from argi_actions import Limits, action
from tests.plans.support import planner_for


@action
def keep(value: list) -> None: ...


def nested(levels):
    return [nested(levels - 1)] if levels else 1


def codes(document):
    return [error.code for error in planner_for(keep, limits=Limits(nesting=8)).bind(document).errors]


@pytest.mark.parametrize("as_text", ["nothing", "args", "step", "steps"])
@pytest.mark.parametrize(("levels", "expected"), [(4, []), (5, ["too_large"])])
def test_parts_that_are_sent_as_text_count_too(as_text, levels, expected):
    def written(name, part):
        return json.dumps(part) if name == as_text else part

    step = written("step", {"action": "keep", "args": written("args", {"value": nested(levels)})})
    assert codes({"steps": written("steps", [step])}) == expected


def test_a_value_that_holds_itself_or_doubles_at_each_level_is_refused_at_once():
    circle, doubling = [], [1]
    circle.append(circle)
    for _ in range(100):
        doubling = [doubling, doubling]
    for value in (circle, doubling, [{1: doubling}]):
        assert codes({"steps": [{"action": "keep", "args": {"value": value}}]}) == ["too_large"]
