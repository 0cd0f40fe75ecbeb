"""The tau-bench harness, on a shop of one order, so that it needs no data set."""

import json
import subprocess
import sys

import pytest

from tests.docs import ROOT


def tool(name, read_only, *parameters):
    schema = {"type": "object", "properties": {each: {"type": "string"} for each in parameters}}
    return {"name": name, "description": "", "parameters": schema, "read_only": read_only}


@pytest.fixture
def bench(tmp_path):
    cancel = {"name": "cancel_pending_order", "kwargs": {"order_id": "A", "reason": "the reference's reason"}}
    tables = {
        "tasks": [{"index": n, "instruction": f"Request {n}", "actions": [cancel]} for n in (0, 2)],
        "tools": [
            tool("get_order_details", True, "order_id"),
            tool(cancel["name"], False, *cancel["kwargs"]),
        ],
        "orders": {"A": {"status": "pending", "payment_history": []}},
        "users": {},
        "products": {},
    }
    for name, table in tables.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(table))
    (tmp_path / "policy.md").write_text("The policy.")

    def run(*options):
        command = [sys.executable, "-m", "benchmarks.tau", tmp_path, "--recordings", tmp_path, *options]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    return run


def test_relayed_programs_are_kept_without_their_prompts_and_scored_by_their_writes(bench, tmp_path):
    relay = tmp_path / "relay"
    options = ("--side", "programs", "--relay", relay)
    assert "2 conversations wait" in bench(*options).stdout
    shown = "".join(file.read_text() for file in relay.iterdir())
    assert shown.count("The policy.") == 1 and "Request 2" in shown and "reference's reason" not in shown
    program = '```python\ncancel_pending_order(order_id="A", reason="{}")\n```'.format
    right, wrong = program("the reference's reason"), program("another")
    (relay / "replies.txt").write_text(f"=== 0\n{right}\n=== 2\n{wrong}\n")
    assert bench(*options).stdout == "Nothing waits. You are done.\n"
    assert "Request" not in (tmp_path / "programs.jsonl").read_text()
    scored = bench("--side", "programs", "--at-least", "2")
    assert "1 of 2" in scored.stdout and "missed: [2]" in scored.stdout and scored.returncode == 1
