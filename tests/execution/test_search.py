import time
from datetime import UTC, datetime, timedelta

import pytest

from argi_actions import PlanExecutor, UsageError
from argi_actions.execution._ledger import Ledger
from argi_actions.storage import open_store
from argi_actions.tools import ActionContext
from tests.execution.support import Bank, approve, bind, ref, step
from tests.storage.own_store import OwnStore


def fill(runner, bank):
    def start(run_id, *steps, request=None, **who):
        return runner.execute(
            bind(bank, *steps), run_id=run_id, request=request, context=ActionContext(**who)
        )

    start("a", step("email", text="Café W-17"), request="Tell Zoë about 退款", owner="ann", tenant="acme")
    paused = start("b", step("pay", amount=40), request="pay the café", owner="bob", tenant="acme")
    start("c", step("reserve", seat="A1"), step("email", text=ref("s1")), owner="ann", tenant="bolt")
    start("d", step("pay", amount=7), owner="ann")
    approve(runner, paused, args={"memo": "edited"})
    return paused.created_at


def check_every_filter(runner):
    second = fill(runner, Bank())

    def found(**filters):
        return "".join(run.run_id for run in runner.runs(**filters))

    texts = ["CAFE", "17 café", "zoe", "退款", "40", "edited", "ticket", "caf", "cafe 7", "ann", "amount"]
    assert [found(text=text) for text in texts] == ["ba", "a", "a", "a", "b", "b", "c", "", "", "", ""]
    assert [found(action="pay"), found(action="pay", status="awaiting_approval")] == ["db", "d"]
    assert [found(tenant="acme"), found(owner="ann"), found(owner="ann", action="email")] == [
        "ba",
        "dca",
        "ca",
    ]
    after_first = second - timedelta(microseconds=2)
    assert [found(since=after_first), found(until=after_first)] == ["dcb", "a"]
    assert [found(since=timedelta(hours=1), action="pay"), found(until=3600)] == ["db", ""]
    assert [found(text="cafe", limit=1), found(text="cafe", limit=1, after="b")] == ["b", "a"]
    callers = [{"tenant": "acme"}, {"owner": "ann", "tenant": "acme"}, {"owner": "ann"}, {"tenant": "none"}]
    assert [found(context=ActionContext(**who)) for who in callers] == ["ba", "a", "d", ""]
    assert found(tenant="bolt", context=ActionContext(tenant="acme")) == ""
    assert found(tenant="bolt", context=ActionContext(owner="ann")) == ""
    assert found(text="cafe", context=ActionContext(owner="bob", tenant="acme")) == "b"


def test_runs_are_found_by_each_filter(executor):
    check_every_filter(executor(Bank()))


def test_an_apps_own_store_finds_the_same():
    check_every_filter(PlanExecutor(Bank(), store=OwnStore()))


def test_a_search_decodes_only_what_it_finds(store_url, monkeypatch):
    with open_store(store_url) as store:
        fill(runner := PlanExecutor(bank := Bank(), store=store), bank)
        read, decode = [], Ledger.from_record
        monkeypatch.setattr(Ledger, "from_record", lambda record: read.append(record.key) or decode(record))
        runner.runs(text="zoe")
        runner.runs(since=datetime.fromtimestamp(time.time() + 60, UTC))
        assert read == ["a"]


@pytest.mark.parametrize(
    ("filters", "told"),
    [
        ({"text": "%"}, "1 to 20 words"),
        ({"text": " ".join(map(str, range(21)))}, "1 to 20 words"),
        ({"action": ["pay"]}, "non-empty string"),
        ({"since": datetime(2026, 1, 1)}, "time zone"),
        ({"until": "yesterday"}, "time zone"),
    ],
)
def test_a_bad_filter_is_explained(filters, told):
    with pytest.raises(UsageError, match=told):
        PlanExecutor(Bank()).runs(**filters)
