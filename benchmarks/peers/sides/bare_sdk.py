"""The openai SDK alone: a hand-written tool loop that checks nothing, and a single request as the floor."""

import json
from typing import Any

from openai import AsyncOpenAI, omit
from pydantic import TypeAdapter

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


def _asker(functions: Functions, url: str, setup: Setup) -> Turn:
    client, tools = AsyncOpenAI(base_url=url, api_key=KEY), []
    for function in functions:
        schema = TypeAdapter(function).json_schema()
        for parameter in schema["properties"].values():
            del parameter["title"]
        declared = {"name": function.__name__, "description": function.__doc__, "parameters": schema}
        tools.append({"type": "function", "function": declared})

    async def ask(text: str, since: list[Any]) -> Any:
        messages = [
            {"role": "system", "content": setup.instructions},
            {"role": "user", "content": text},
            *since,
        ]
        completion = await client.chat.completions.create(model=MODEL, messages=messages, tools=tools or omit)
        return completion.choices[0].message

    return ask


def one_request(functions: Functions, url: str) -> Turn:
    ask = _asker(functions, url, DEFAULTS)
    return lambda: ask(script.ORDER, [])


def build(functions: Functions, url: str, setup: Setup = DEFAULTS) -> Turn:
    ask, by_name = _asker(functions, url, setup), {function.__name__: function for function in functions}

    async def turn(text: str, session: None = None) -> object:
        since: list[Any] = []
        while (reply := await ask(text, since)).tool_calls:
            since.append(reply)
            for call in reply.tool_calls:
                result = await by_name[call.function.name](**json.loads(call.function.arguments))
                since.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
        return reply.content

    return turn
