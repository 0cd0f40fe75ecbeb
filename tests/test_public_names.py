import subprocess
import sys

import pytest

import argi_actions

TOP_LEVEL = """
    action Param ActionContext ContextKey File FromContext ActionFailed InDoubt Tool ToolRegistry
    Planner Tier Persona Drafter Limits Plan PlanStatus ActionStep PendingActionStep ErrorStep PendingParam
    PlanExecutor ExecutionResult RunStatus StepStatus Approval Decision Verdict Event
    Policy Approver Context Listener
    ArgiError UsageError NotFound Conflict
"""


def test_the_top_level_names_are_pinned():
    assert sorted(argi_actions.__all__) == sorted(TOP_LEVEL.split())
    assert set(argi_actions.__all__) <= set(dir(argi_actions))
    with pytest.raises(AttributeError, match="Plannner"):
        argi_actions.Plannner  # noqa: B018


def test_the_core_loads_no_provider_sdk_numpy_or_cli_library():
    program = "import sys; from argi_actions import *; import argi_actions.conversation; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    heavy = (
        "openai anthropic instructor langchain_core agentscope mcp numpy onnxruntime typer click rich sqlglot"
    )
    assert "argi_actions.execution" in loaded.split()
    assert set(heavy.split()).isdisjoint(loaded.split())


def test_a_first_program_loads_neither_the_parser_of_programs_nor_the_caps():
    program = """
import sys
from argi_actions import PlanExecutor, Planner, action

@action
def greet(name: str) -> None: ...

plan = Planner(None, [greet]).bind({"steps": [{"action": "greet", "args": {"name": "Ann"}}]})
assert PlanExecutor([greet]).execute(plan).status == "SUCCEEDED"
print(*sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    unused = {"argi_actions.programs._syntax", "argi_actions.execution._caps_keeper", "http.client", "html"}
    assert unused.isdisjoint(run.stdout.split())
