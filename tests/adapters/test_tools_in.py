"""Other frameworks' tools as steps of a plan."""

import threading
from typing import Annotated

import pytest
from agentscope.message import TextBlock, ToolResultState
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool as ScopeTool
from agentscope.tool import ToolChunk
from google.adk.tools import BaseTool, FunctionTool, ToolContext, google_search
from google.genai import types
from langchain.tools import ToolRuntime
from langchain_core.tools import InjectedToolArg, StructuredTool, Tool, ToolException
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from argi_actions import PlanExecutor, PlanStatus, UsageError
from argi_actions.adapters import adk, agentscope, langchain
from argi_actions.execution import RunStatus
from tests.adapters.steps import plan_of, run_of

WRAPPERS = {langchain: StructuredTool.from_function, adk: FunctionTool, agentscope: ScopeTool}
every_framework = pytest.mark.parametrize(
    "module", WRAPPERS, ids=lambda module: module.__name__.split(".")[-1]
)


def find(title: str, limit: int = 2) -> dict:
    """Find orders."""
    return {"ids": list(range(7, 7 + limit)), "title": title}


def refund(order: int) -> str:
    """Refund an order."""
    return f"refunded {order}"


@every_framework
def test_imported_tools_bind_run_and_feed_later_steps(module):
    tools = module.import_tools(map(WRAPPERS[module], [find, refund]), namespace="crm")
    assert [(tool.name, tool.description, tool.read_only) for tool in tools] == [
        ("crm.find", "Find orders.", False),
        ("crm.refund", "Refund an order.", False),
    ]
    assert plan_of(tools, ("crm.refund", {})).status is PlanStatus.PENDING
    assert plan_of(tools, ("crm.refund", {"order": "soon"})).status is PlanStatus.ERROR
    _, run = run_of(
        tools,
        ("crm.find", {"title": "late"}),
        ("crm.refund", {"order": {"from_step": "s1", "path": "ids.1"}}),
    )
    assert [step.value for step in run.steps] == [{"ids": [7, 8], "title": "late"}, "refunded 8"]


@every_framework
def test_the_app_says_what_reads_and_what_needs_approval(module):
    native = [WRAPPERS[module](find), WRAPPERS[module](refund)]
    options = {"*": {"approval": True}, "find": {"read_only": True, "approval": False}}
    tools = module.import_tools(native, options=options)
    assert [(tool.read_only, tool.approval) for tool in tools] == [(True, False), (False, True)]
    executor, run = run_of(tools, ("refund", {"order": 1}))
    assert executor.approve(run.run_id, run.approvals[0].id, by="ann").steps[0].value == "refunded 1"
    with pytest.raises(UsageError, match=r"'refnud'.*find, refund"):
        module.import_tools(native, options={"refnud": {"approval": True}})
    with pytest.raises(UsageError, match="maps a tool's name"):
        module.import_tools(native, options={"read_only": True})
    with pytest.raises(UsageError, match="not int"):
        module.import_tools([3])


@every_framework
def test_a_plain_function_that_hangs_is_in_doubt_and_a_crash_is_not_shown(module):
    release = threading.Event()

    def hang() -> str:
        """Hang."""
        release.wait(30)
        return "late"

    def crash() -> str:
        """Crash."""
        raise RuntimeError("hunter2")

    tools = module.import_tools(map(WRAPPERS[module], [hang, crash]), options={"hang": {"timeout": 0.2}})
    assert run_of(tools, ("hang", {}))[1].status is RunStatus.IN_DOUBT
    release.set()
    _, run = run_of(tools, ("crash", {}))
    assert run.status is RunStatus.FAILED and "hunter2" not in run.explain()


def sold_out():
    """Buy."""
    raise ToolException("Sold out.")


@pytest.mark.parametrize(
    ("module", "tool"),
    [
        (langchain, StructuredTool.from_function(sold_out, name="buy", handle_tool_error=True)),
        (adk, FunctionTool(lambda: {"error": "Sold out."})),
        (adk, FunctionTool(lambda: {"status": "error", "error_message": "Sold out."})),
        (
            agentscope,
            ScopeTool(
                lambda: ToolChunk(content=[TextBlock(text="Sold out.")], state=ToolResultState.ERROR), "buy"
            ),
        ),
        (
            agentscope,
            ScopeTool(sold_out, "buy", permission=PermissionDecision(PermissionBehavior.DENY, "Sold out.")),
        ),
    ],
)
def test_a_frameworks_own_way_to_fail_fails_the_step(module, tool):
    tool.name = "buy"
    _, run = run_of(module.import_tools(tool), ("buy", {}))
    assert (run.status, run.steps[0].error) == (RunStatus.FAILED, "Sold out.")


@pytest.mark.parametrize(
    ("module", "tool"),
    [
        (adk, FunctionTool(refund, require_confirmation=True)),
        (agentscope, ScopeTool(refund, permission=PermissionDecision(PermissionBehavior.ASK, "Sure?"))),
    ],
)
def test_a_frameworks_confirmation_becomes_an_approval(module, tool):
    executor, run = run_of(module.import_tools(tool), ("refund", {"order": 1}))
    assert run.status is RunStatus.AWAITING_APPROVAL
    assert executor.approve(run.run_id, run.approvals[0].id, by="ann").steps[0].value == "refunded 1"


def test_langchain_text_tools_work_and_injected_arguments_are_refused():
    tools = langchain.import_tools(Tool("shout", str.upper, "Shout."))
    assert run_of(tools, ("shout", {"__arg1": "hi"}))[1].steps[0].value == "HI"

    def mine(user: Annotated[str, InjectedToolArg]) -> str:
        """My orders."""
        return user

    with pytest.raises(UsageError, match=r"'user'.*FromContext"):
        langchain.import_tools(StructuredTool.from_function(mine))

    def stateful(query: str, runtime: ToolRuntime) -> str:
        """Search."""
        return query

    with pytest.raises(UsageError, match="'runtime'"):
        langchain.import_tools(StructuredTool.from_function(stateful))


def test_adk_tools_get_a_context_and_may_ask_for_confirmation_themselves():
    async def wipe(tool_context: ToolContext) -> str:
        """Wipe."""
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="Sure?")
            return "waiting"
        return "wiped"

    assert "approval=True" in run_of(adk.import_tools(wipe), ("wipe", {}))[1].error
    executor, run = run_of(adk.import_tools(wipe, options={"wipe": {"approval": True}}), ("wipe", {}))
    assert executor.approve(run.run_id, run.approvals[0].id, by="ann").steps[0].value == "wiped"
    with pytest.raises(UsageError, match="inside the model"):
        adk.import_tools(google_search)


def test_an_adk_tool_may_be_declared_in_geminis_own_schema():
    class Double(BaseTool):
        def _get_declaration(self):
            number = types.Schema(type="INTEGER", maximum=9)
            schema = types.Schema(type="OBJECT", properties={"n": number}, required=["n"])
            return types.FunctionDeclaration(name=self.name, parameters=schema)

        async def run_async(self, *, args, tool_context):
            return args["n"] * 2

    tools = adk.import_tools(Double(name="double", description="Double."))
    assert run_of(tools, ("double", {"n": "4"}))[1].steps[0].value == 8
    assert plan_of(tools, ("double", {"n": 10})).status is PlanStatus.ERROR


def test_an_agentscope_stream_is_gathered():
    async def count():
        for word in ("one", " two"):
            yield word

    assert run_of(agentscope.import_tools(ScopeTool(count)), ("count", {}))[1].steps[0].value == "one two"


@every_framework
def test_a_tool_that_was_not_imported_names_the_import(module):
    with pytest.raises(UsageError, match=f"{module.__name__}.import_tools"):
        PlanExecutor([WRAPPERS[module](refund)])


@every_framework
def test_a_tool_that_cannot_be_imported_is_left_out(module, caplog):
    bad = WRAPPERS[module](find)
    bad.name = "no such name"
    tools = module.import_tools([bad, WRAPPERS[module](refund)])
    assert run_of(tools, ("refund", {"order": 1}))[1].steps[0].value == "refunded 1"
    assert len(tools) == 1 and "'no such name' cannot be imported" in caplog.text


def test_a_langchain_field_with_an_alias_gets_its_value():
    class Stop(BaseModel):
        city: str = Field(alias="town")

    class Route(BaseModel, extra="forbid"):
        origin: str = Field(alias="from")
        target: str = Field("nowhere", validation_alias=AliasChoices("to", "destination"))
        seats: int = Field(1, validation_alias=AliasPath("party", "size"))
        via: Stop

    def ship(origin, target, seats, via):
        return [origin, target, seats, via.city]

    tools = langchain.import_tools(StructuredTool.from_function(ship, description="Ship.", args_schema=Route))
    args = dict(zip(tools["ship"].params, ["Oslo", "Bergen", 2, {"town": "Voss"}], strict=True))
    assert run_of(tools, ("ship", args))[1].steps[0].value == ["Oslo", "Bergen", 2, "Voss"]
