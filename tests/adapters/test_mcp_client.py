"""Importing the tools of real MCP servers, over stdio and over HTTP."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import types
from mcp.server import Server
from mcp.server.mcpserver import MCPServer

from argi_actions import PlanExecutor, PlanStatus, UsageError
from argi_actions.adapters.mcp import aimport_tools, export_tools, import_tools
from argi_actions.errors import ArgiError
from argi_actions.execution import RunStatus
from tests.adapters.bank import Address, Bank
from tests.adapters.steps import plan_of, run_of

# -P keeps this folder's modules from standing in for installed ones.
SERVER = [sys.executable, "-P", Path(__file__).with_name("warehouse_server.py")]


@contextmanager
def serving(transport, folder):
    if transport == "stdio":
        yield [*SERVER, folder]
        return
    with subprocess.Popen([*SERVER, folder, "http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="module", params=["stdio auto", "http auto", "http legacy"])
def tools(request, folder):
    transport, mode = request.param.split()
    with (
        serving(transport, folder) as server,
        import_tools(server, namespace="wh", options={"hang": {"timeout": 1}}, mode=mode) as tools,
    ):
        yield tools


def test_every_page_is_listed_and_each_tool_is_a_write(tools):
    assert [tool.name.removeprefix("wh.") for tool in tools] == [
        *("stock", "whoami", "ship", "refuse", "invalid", "die", "hang")
    ]
    assert not any(tool.read_only or tool.idempotent for tool in tools)


def test_results_feed_later_steps(tools):
    _, run = run_of(tools, ("wh.stock", {}), ("wh.ship", {"count": {"from_step": "s1", "path": "pears"}}))
    assert [step.value for step in run.steps] == [{"pears": 3}, "shipped 3"]


async def test_tools_imported_by_plain_code_serve_any_loop(tools):
    executor = PlanExecutor(tools)
    runs = await asyncio.gather(
        *(executor.aexecute(plan_of(tools, ("wh.ship", {"count": n}))) for n in range(4))
    )
    assert [run.steps[0].value for run in runs] == [f"shipped {n}" for n in range(4)]


@pytest.mark.parametrize(("name", "error"), [("wh.refuse", "Sold out."), ("wh.invalid", "Too many")])
def test_a_refusal_fails_the_step(tools, name, error):
    _, run = run_of(tools, (name, {}))
    assert run.status is RunStatus.FAILED and error in run.error


def test_a_write_that_hangs_is_in_doubt_and_the_server_stays_usable(tools):
    assert run_of(tools, ("wh.hang", {}))[1].status is RunStatus.IN_DOUBT
    assert run_of(tools, ("wh.stock", {}))[1].status is RunStatus.SUCCEEDED


def test_a_tool_that_changed_since_it_was_imported_is_not_called(tools, folder):
    (folder / "log").write_text("")
    (folder / "changed").touch()
    _, run = run_of(tools, ("wh.ship", {"count": 1}))
    (folder / "changed").unlink()
    assert "has changed ship" in run.error
    assert (folder / "log").read_text() == ""


def test_a_child_that_dies_leaves_its_write_in_doubt_and_is_started_again(tmp_path):
    with import_tools([*SERVER, tmp_path], trust_hints=True) as tools:
        assert [tool.name for tool in tools if tool.read_only] == ["stock", "whoami"]
        executor, run = run_of(tools, ("die", {}), ("ship", {"count": 1}))
        assert executor.resume(run.run_id).status is RunStatus.IN_DOUBT
        assert (tmp_path / "log").read_text() == "die\n"
        assert executor.resolve(run.run_id, "s1", outcome="succeeded", by="ann").status is RunStatus.SUCCEEDED

        os.kill(run_of(tools, ("whoami", {}))[1].steps[0].value["pid"], signal.SIGKILL)
        child = run_of(tools, ("whoami", {}))[1].steps[0].value["pid"]
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
    assert "has been closed" in run_of(tools, ("stock", {}))[1].error


async def test_a_host_that_dies_leaves_its_write_in_doubt_and_later_ones_unsent(tmp_path):
    with serving("http", tmp_path) as url:
        async with await aimport_tools(url, headers={"Authorization": "Bearer abc"}) as tools:
            assert run_of(tools, ("whoami", {}))[1].steps[0].value["token"] == "Bearer abc"
            assert run_of(tools, ("die", {}))[1].status is RunStatus.IN_DOUBT
            _, run = run_of(tools, ("ship", {"count": 1}))
    assert run.status is RunStatus.FAILED and "cannot be reached" in run.error


def test_declared_results_are_unwrapped_and_checked_when_a_plan_binds():
    server = MCPServer("shop")

    @server.tool()
    def addresses() -> list[Address]:
        return [Address(city="Lyon", zip=69)]

    @server.tool()
    def double(n: int) -> int:
        return n * 2

    with import_tools(server) as tools:
        _, run = run_of(tools, ("addresses", {}), ("double", {"n": {"from_step": "s1", "path": "0.zip"}}))
        assert run.steps[1].value == 138
        wrong = plan_of(tools, ("addresses", {}), ("double", {"n": {"from_step": "s1", "path": "0.zap"}}))
        assert wrong.status is PlanStatus.ERROR
    with import_tools(server, only=["double"]) as tools:
        assert [tool.name for tool in tools] == ["double"]
    with pytest.raises(UsageError, match=r"'triple'.*addresses, double"):
        import_tools(server, only=["triple"])


def test_a_call_that_waits_on_one_of_our_servers_does_not_read_as_failed():
    with import_tools(export_tools(PlanExecutor([Bank()]))) as tools:
        assert run_of(tools, ("balance", {}))[1].steps[0].value == 100
        assert run_of(tools, ("pay", {"amount": 1}))[1].status is RunStatus.IN_DOUBT


def test_a_server_that_cannot_be_used_is_an_error_that_says_why(tmp_path):
    with pytest.raises(UsageError, match="a command such as"):
        import_tools("python server.py")
    with pytest.raises(UsageError, match="go in options="):
        import_tools([*SERVER, tmp_path], read_only=True)
    with pytest.raises(ArgiError, match="No such file"):
        import_tools([tmp_path / "absent"])
    with pytest.raises(ArgiError, match="could not be listed"):
        import_tools([sys.executable, "-c", "pass"])
    with pytest.raises(ArgiError, match=r"within 0\.2 seconds"):
        import_tools([sys.executable, "-c", "import sys; sys.stdin.read()"], timeout=0.2)
    with socket.socket() as ours, pytest.raises(ArgiError, match="could not be listed") as raised:
        ours.bind(("127.0.0.1", 0))
        import_tools(f"http://127.0.0.1:{ours.getsockname()[1]}/mcp?token=hunter2")
    assert "hunter2" not in str(raised.value)

    async def endless(request, params):
        return types.ListToolsResult(tools=[], next_cursor="again")

    with pytest.raises(ArgiError, match="never ends"):
        import_tools(Server("endless", on_list_tools=endless))


def test_a_bad_tool_does_not_block_the_others(caplog):
    nowhere = {"type": "object", "properties": {"page": {"$ref": "#/$defs/Page"}}}
    plain = {"type": "object"}
    declared = [
        types.Tool(name="good.one", input_schema=plain),
        types.Tool(name="good_one", input_schema=plain),
        types.Tool(name="bad name", input_schema=plain),
        types.Tool(name="bad_input", input_schema=nowhere),
        types.Tool(name="bad_output", input_schema=plain, output_schema=nowhere),
    ]

    async def list_tools(context, params):
        return types.ListToolsResult(tools=declared)

    async def call_tool(context, params):
        return types.CallToolResult(content=[], structured_content={"page": 1})

    server = Server("mixed", on_list_tools=list_tools, on_call_tool=call_tool)

    async def from_a_careless_server(request, call_next):
        result = await call_next(request)
        return (
            {**result, "tools": [*result["tools"], {"name": "no_schema"}]}
            if request.method == "tools/list"
            else result
        )

    server.middleware.append(from_a_careless_server)
    with import_tools(server, options={"bad_input": {"approval": True}}) as tools:
        assert [tool.name for tool in tools] == ["good.one", "bad_output"]
        assert run_of(tools, ("bad_output", {}))[1].steps[0].value == {"page": 1}
    assert [tool.name for tool in declared if repr(tool.name) not in caplog.text] == []
    assert caplog.text.count("'no_schema'") == 1
    with pytest.raises(UsageError, match="'bad_input' cannot be imported"):
        import_tools(server, only="bad_input")
