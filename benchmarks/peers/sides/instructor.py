"""instructor: a hand-written plan model, and a loop that runs it. It keeps no record, and has no sessions."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, Union

import instructor
from openai import AsyncOpenAI
from pydantic import BaseModel, Field, create_model

from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


class Reference(BaseModel):
    """A field of an earlier step's result."""

    from_step: str
    path: str


def _step_model(function: Callable[..., Any]) -> type[BaseModel]:
    name, parameters = function.__name__, inspect.signature(function).parameters.values()
    args = create_model(f"{name}_args", **{p.name: (p.annotation | Reference, ...) for p in parameters})
    return create_model(name, __doc__=function.__doc__, id=str, action=Literal[name], args=args)


def build(functions: Functions, url: str, setup: Setup = DEFAULTS) -> Turn:
    client = instructor.from_openai(AsyncOpenAI(base_url=url, api_key=KEY))
    by_name = {function.__name__: function for function in functions}
    step = Annotated[Union[*map(_step_model, functions)], Field(discriminator="action")]
    plan_model = create_model("Plan", message=str, steps=list[step])

    async def turn(text: str, session: None = None) -> object:
        messages = [{"role": "system", "content": setup.instructions}, {"role": "user", "content": text}]
        plan = await client.create(model=MODEL, response_model=plan_model, messages=messages)
        results: dict[str, Any] = {}
        for step in plan.steps:
            args = {k: results[v.from_step][v.path] if isinstance(v, Reference) else v for k, v in step.args}
            results[step.id] = await by_name[step.action](**args)
        return results

    return turn
