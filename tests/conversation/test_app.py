"""What an `App` builds."""

import pytest

from argi_actions import UsageError, action
from argi_actions.conversation import App
from argi_actions.testing import ScriptedClient


@action
def greet(name: str) -> None: ...


def greeting(name):
    return ScriptedClient([{"steps": [{"action": "greet", "args": {"name": name}}]}])


def test_an_app_plans_with_its_own_model_unless_it_is_given_another():
    assert App([greet], model=greeting("Ann")).planner().plan("hi").steps[0].args == {"name": "Ann"}
    app = App([greet], model=greeting("Ann"))
    assert app.planner(greeting("Bob")).plan("hi").steps[0].args == {"name": "Bob"}
    assert app.manager().converse("hi", "c1").plan.steps[0].args == {"name": "Ann"}


def test_an_app_with_no_model_says_that_it_cannot_plan():
    with pytest.raises(UsageError, match="has no model"):
        App([greet]).planner().plan("hi")
