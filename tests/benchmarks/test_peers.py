"""The peer benchmark's harness, on this library and the bare SDK, in the tests' own environment."""

import sys

import openai
import pytest

from benchmarks.peers import outfitter, rows, shop
from benchmarks.peers.environments import OURS, SDK, Environments, Failed
from benchmarks.peers.errands import ERRANDS
from benchmarks.peers.faults import faults
from benchmarks.peers.report import Target, pasted, targets_table
from benchmarks.peers.server import Server


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    for side in (OURS, SDK):
        (cache / side.name).symlink_to(sys.prefix)
    environments = Environments(cache, tmp_path_factory.mktemp("scratch"))
    with Server() as server, environments.start(OURS) as ours, environments.start(SDK) as sdk:
        yield rows.Run(environments, server, {OURS: ours, SDK: sdk})


def cells(table):
    return [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]


def test_model_calls_are_counted_at_the_server(run):
    table = next(rows.wire(run))
    assert {name: calls for name, calls, *_ in cells(table)} == {
        "argi-actions": "1",
        rows.RESPONDING: "2",
        "openai": "4",
    }


def test_a_program_and_a_loop_make_the_same_changes(run):
    table = next(rows.search(run))
    assert {name: calls for name, calls, *_ in cells(table)} == {
        "argi-actions": "1+1+2",
        rows.RESPONDING: "2+2+3",
        "openai": "5+4+4",
    }


@pytest.mark.parametrize("orders", [["W4000"], ["W4000", "W5000", "W6000"], ["W4000", "W4000", "W6000"]])
async def test_a_missing_extra_or_repeated_change_fails_an_errand(orders):
    (errand,) = (errand for errand in ERRANDS.values() if "Cancel" in errand.request)
    for order in orders:
        await outfitter.cancel_order(order, "no longer needed")
    with pytest.raises(AssertionError, match="made the changes"):
        errand.verify()


def test_the_model_uses_no_id_that_it_was_not_shown(run):
    messages = [{"role": "user", "content": next(iter(ERRANDS))}, {"role": "assistant", "content": "Well."}]
    tools = [{"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}]
    with (
        openai.OpenAI(base_url=run.server.base_url, api_key="unused") as client,
        pytest.raises(openai.APIStatusError, match="does not hold"),
    ):
        client.chat.completions.create(model="scripted", messages=messages, tools=tools)


def test_pasting_replaces_only_the_table_with_that_heading():
    page = "| A |\n|---|\n| 1 |\n| 2 |\n\nText.\n\n| A | B |\n|---|---|\n| 1 | 2 |\n"
    assert pasted(page, "| A |\n|---|\n| 3 |") == page.replace("| 1 |\n| 2 |", "| 3 |")


def test_this_library_withstands_each_fault(run):
    (table,) = faults(run)
    assert [outcome for _, outcome in cells(table)] == [
        "0 ran",
        "in order",
        "refused",
        "both kept",
        "refused",
        "1 charged",
        "in doubt",
    ]


def test_a_failed_worker_is_an_error_with_its_output(run):
    with run.environments.start(SDK) as worker, pytest.raises(Failed, match="KeyError: 'never built'"):
        worker.call("sample", "never built")


@pytest.mark.parametrize("order", ["", "fa", "fpa", "fapp", "fapfap"])
async def test_missing_repeated_or_misordered_effects_fail_a_sample(order):
    for step in order:
        if step == "f":
            serial = (await shop.find_product("pears"))["sku"].removeprefix("sku-")
        else:
            await (shop.add_item(f"sku-{serial}", 6) if step == "a" else shop.checkout(f"basket-{serial}"))
    with pytest.raises(AssertionError):
        shop.verify(1)


def test_a_missed_target_is_marked():
    table = targets_table([Target("CPU", 0.25, "at most", 0.1), Target("Turns", 5.0, "at least", 5)])
    assert cells(table) == [["CPU", "0.25", "at most 0.1", "**missed**"], ["Turns", "5", "at least 5", "met"]]
