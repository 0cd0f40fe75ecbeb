"""pydantic-ai with the harness's `CodeMode`: the model writes Python, which Monty runs in a child process."""

from pydantic_ai_harness import CodeMode

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, Functions, Setup, Turn, pydantic_ai


def build(functions: Functions, url: str | None, setup: Setup = DEFAULTS, final: bool = False) -> Turn:
    def next_calls(latest: str) -> list[script.Call]:
        return script.run_code(latest, final) if latest in script.CALLS else []

    return pydantic_ai.build(functions, url, setup, [CodeMode(allow_final_output=final)], next_calls)


def build_final(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    """The code gives the answer too, which saves the last model call."""
    return build(functions, url, setup, final=True)


class Durable(pydantic_ai.Durable):
    def __init__(self, functions: Functions, url: str, setup: Setup) -> None:
        super().__init__(functions, url, setup, [CodeMode()])
