"""Pictures and PDFs in a conversation: what the model sees, what the store keeps, and what a value may do."""

import asyncio
import base64
import logging
import random
import re
from typing import Annotated

import pytest

from argi_actions import ActionContext, Conflict, File, Limits, Param, Plan, Planner, PlanStatus, Tier, action
from argi_actions.chat import (
    Capabilities,
    ChatClient,
    ChatResponse,
    Message,
    ModelUnavailable,
    RequestRejected,
)
from argi_actions.conversation import ConversationManager
from argi_actions.errors import BadFile, StoreError
from argi_actions.planning import Budget
from argi_actions.storage import MemoryStore, open_store
from argi_actions.testing import ScriptedClient


def picture(name="receipt.png", size=3_000):
    return File(b"\x89PNG\r\n\x1a\n" + random.Random(name).randbytes(size - 8), "image/png", name)


RECEIPT, OTHER = picture(), picture("other.png")
INVOICE = File(b"%PDF-1.7 /Type /Page /Type /Page", "application/pdf", "invoice.pdf")
CHAT = {"message": "What shall I do with it?", "steps": []}


@action
def claim(shop: str, total: int, project: str) -> str:
    """Claim an expense."""
    return f"{shop} {total} {project}"


@action
def pay(payee: str, amount: Annotated[int, Param(grounded=True)]) -> str:
    """Pay someone."""
    return f"{payee} {amount}"


@action(read_only=True)
def owed(number: str) -> int:
    """What is owed on an invoice."""
    return 70


def step(name, **args):
    return {"steps": [{"id": "s1", "action": name, "args": args}]}


def manager_of(*replies, store=None, **options):
    client = ScriptedClient(replies)
    return ConversationManager(Planner(client, [claim, pay, owed], **options), store), client


def seen(client):
    return [file for message in client.requests[-1].messages for file in message.files]


def kept(manager):
    return len(manager.store.list("session_file"))


def test_a_value_from_a_file_is_labelled_and_the_users_own_is_not():
    manager, client = manager_of(step("claim", shop="Cafe Luna", total=42, project="Atlas"))
    turn = manager.converse("claim this for Atlas", "s", files=[RECEIPT])
    assert client.requests[0].messages[-1] == Message("user", "claim this for Atlas", files=[RECEIPT])
    assert turn.plan.steps[0].sources == {"shop": "file", "total": "file", "project": "user"}
    assert turn.plan.explain().count("read from a file") == turn.reply.count("[read from a file]") == 2
    assert "aus einer Datei gelesen" in turn.plan.explain("de")
    assert Plan.from_json(turn.plan.to_json()).steps == turn.plan.steps
    assert turn.plan.to_dict()["format"] == 2
    assert manager.execute("s", turn.plan.id).data["s1"] == "Cafe Luna 42 Atlas"
    assert kept(manager) == 0


@pytest.mark.parametrize(
    "reply", [step("pay", payee="Luna", amount=42), {"program": 'pay(payee="Luna", amount=42)'}]
)
def test_a_grounded_value_from_a_file_is_asked_for_and_suggested(reply):
    manager, _ = manager_of(reply)
    turn = manager.converse("pay this", "s", files=[picture("42.png")])
    assert [(q.name, q.suggested) for q in turn.pending_params] == [("amount", 42)]
    assert "I read amount from the attached file" in turn.reply
    done = manager.converse("yes", "s").plan
    assert done.status is PlanStatus.READY
    assert done.steps[0].sources == {"payee": "file", "amount": "user"}


@pytest.mark.parametrize("is_program", [True, False])
def test_a_look_up_of_a_value_from_a_file_grounds_nothing(is_program):
    steps = [
        {"id": "s1", "action": "owed", "args": {"number": "N7"}},
        {"id": "s2", "action": "pay", "args": {"payee": "Ann", "amount": {"from_step": "s1"}}},
    ]
    reply = {"program": 'pay(payee="Ann", amount=owed(number="N7"))'} if is_program else {"steps": steps}
    manager, _ = manager_of(reply, lookups=is_program)
    assert [q.name for q in manager.converse("pay Ann", "s", files=[INVOICE]).pending_params] == ["amount"]


def test_a_later_turn_cannot_ground_a_reference_to_a_value_from_a_file():
    later = {"id": "s2", "action": "pay", "args": {"payee": "Ann", "amount": {"from_step": "s1"}}}
    manager, _ = manager_of(step("owed", number="N7"), {"revises": True, "steps": [later]})
    manager.converse("what is owed", "s", files=[INVOICE])
    assert [q.name for q in manager.converse("and pay Ann that", "s").pending_params] == ["amount"]


def test_ask_inferred_asks_about_each_value_from_a_file():
    manager, _ = manager_of(step("claim", shop="Luna", total=42, project="Atlas"), ask_inferred=True)
    turn = manager.converse("claim this for Atlas", "s", files=[RECEIPT])
    assert {q.name: q.suggested for q in turn.pending_params} == {"shop": "Luna", "total": 42}


def test_the_items_of_a_loop_are_labelled():
    loop = step("claim", shop="Luna", total={"from_item": ""}, project="Atlas")
    loop["steps"][0]["for_each"] = [12, 30]
    manager, _ = manager_of(loop)
    manager.converse("claim each from Luna for Atlas", "s", files=[RECEIPT])
    edited = manager.answer("s", {"project": "Zeus"}).plan.steps[0]
    assert (edited.items_source, edited.sources["total"]) == ("file", "file")


def test_a_waiting_program_keeps_its_labels():
    manager, _ = manager_of({"program": 'claim(shop="Luna", total=42, project=one(["Atlas", "Zeus"]))'})
    (question,) = manager.converse("claim this", "s", files=[RECEIPT]).pending_params
    assert manager.answer("s", {question.name: question.choices[0]}).plan.steps[0].sources["total"] == "file"


def test_an_answer_keeps_the_plan_and_a_correction_sees_the_file_from_another_worker(store_url):
    store = open_store(store_url, keys=[b"k" * 32])
    first, _ = manager_of(step("claim", shop="Luna", total=42), store=store)
    first.converse("claim this", "s", files=[RECEIPT])
    assert first.answer("s", {"project": "Atlas"}).plan.steps[0].sources["total"] == "file"
    second, client = manager_of({"revises": True, **step("claim", total=47)}, store=store)
    corrected = second.converse("with the tip", "s").plan.steps[0]
    assert seen(client) == [RECEIPT]
    assert corrected.args == {"shop": "Luna", "total": 47, "project": "Atlas"}
    assert corrected.sources == {"shop": "file", "total": "file", "project": "user"}
    assert second.delete("s") and kept(second) == 0
    store.close()


def test_a_file_with_no_text_waits_for_the_request():
    manager, client = manager_of(CHAT, step("claim", shop="Luna", total=42, project="Atlas"))
    assert manager.converse("", "s", files=[RECEIPT]).reply == "What shall I do with it?"
    assert manager.converse("claim it for Atlas", "s").plan.steps[0].sources["total"] == "file"
    assert seen(client) == [RECEIPT]
    said = [(e.text, e.files) for e in manager.state("s").transcript if e.role == "user"]
    assert said == [("", ("receipt.png",)), ("claim it for Atlas", ())]


def test_a_file_that_led_to_no_plan_is_forgotten_after_three_more_turns():
    manager, client = manager_of(*[CHAT] * 5)
    manager.converse("look", "s", files=[RECEIPT])
    counts = [manager.converse("hm", "s") and len(seen(client)) for _ in range(4)]
    assert (counts, kept(manager)) == ([1, 1, 1, 0], 0)


def test_a_parked_plans_file_is_kept_but_not_sent():
    manager, client = manager_of(
        step("claim", total=42), {"revises": False, **step("owed", number="7")}, CHAT
    )
    manager.converse("claim this", "s", files=[RECEIPT])
    manager.converse("what is owed on 7", "s")
    manager.converse("thanks", "s")
    assert (seen(client), kept(manager)) == ([], 1)


def test_a_correction_to_a_parked_plan_is_made_with_its_file():
    manager, client = manager_of(step("claim", total=42), {"revises": False, **step("owed", number="7")})
    parked = manager.converse("claim this", "s", files=[RECEIPT]).plan
    manager.execute("s", manager.converse("what is owed on 7", "s").plan.id)
    guessed, read = ({"revises": parked.id, **step("claim", total=total)} for total in (99, 47))
    client.replies.extend([guessed, read])
    plan = manager.converse("the claim's total should have the tip", "s").plan
    assert (seen(client), plan.steps[0].args["total"], plan.metrics.total_attempts) == ([RECEIPT], 47, 2)


def test_a_file_outlasts_a_question_about_it():
    manager, client = manager_of(step("owed", number="N7"), step("claim", shop="Luna", total=70, project="A"))
    manager.execute("s", manager.converse("what is owed on this", "s", files=[INVOICE]).plan.id)
    turn = manager.converse("claim it", "s")
    assert (seen(client), turn.plan.steps[0].sources["shop"]) == ([INVOICE], "file")
    manager.execute("s", turn.plan.id)
    assert kept(manager) == 0


@pytest.mark.parametrize("fault", [StoreError("down"), asyncio.CancelledError()], ids=["failed", "cancelled"])
def test_delete_removes_the_files_of_a_turn_that_was_never_saved(fault, store_url, monkeypatch):
    with open_store(store_url, keys=[b"k" * 32]) as store:
        manager, _ = manager_of(CHAT, CHAT, store=store)
        manager.converse("look", "another", files=[INVOICE])
        call = store.call

        async def stopping(method, *args, **options):
            if method == store.put and args[0].kind == "session":
                raise fault
            return await call(method, *args, **options)

        monkeypatch.setattr(store, "call", stopping)
        with pytest.raises(type(fault)):
            asyncio.run(manager.aconverse("look", "s", files=[RECEIPT, OTHER]))
        assert kept(manager) == 3
        manager.delete("s")
        assert [record.data["name"] for record in store.list("session_file")] == ["invoice.pdf"]


def test_names_stay_with_their_message_when_the_transcript_is_cut():
    manager, _ = manager_of(*[CHAT] * 52)
    for number in range(52):
        manager.converse(f"m{number}", "s", files=[picture(f"{number}.png")] if number in (0, 9) else [])
    assert {e.text: e.files for e in manager.state("s").transcript if e.files} == {"m9": ("9.png",)}


def test_a_file_is_written_once_and_never_into_the_session():
    written = []

    class Counting(MemoryStore):
        def put(self, record):
            written.append((record.kind, len(str([record.data, record.parts]))))
            return super().put(record)

    manager, _ = manager_of(step("claim", total=42), CHAT, CHAT, store=Counting())
    manager.converse("claim this", "s", files=[picture(size=1_000_000)], turn_id="1")
    manager.converse("hm", "s")
    manager.converse("hm", "s")
    assert [kind for kind, size in written if size > 20_000] == ["session_file"]


def test_a_stored_file_of_format_1_opens():
    manager, client = manager_of(CHAT, CHAT)
    manager.converse("look", "s", files=[RECEIPT])
    (record,) = manager.store.list("session_file")
    record.data.clear()
    record.data.update({"format": 1, "name": "a.pdf", "media_type": "application/pdf", "base64": "JVBERi0x"})
    manager.store.put(record)
    manager.converse("again", "s")
    assert seen(client) == [File(b"%PDF-1", "application/pdf", "a.pdf")]


def test_a_turn_that_loses_a_race_leaves_no_file_behind():
    class Slow(ScriptedClient):
        async def acomplete(self, request):
            await asyncio.sleep(0)
            return await super().acomplete(request)

    client = Slow([CHAT] * 3)
    manager = ConversationManager(Planner(client, [claim]))

    async def both():
        await asyncio.gather(*(manager.aconverse("look", "s", files=[file]) for file in (RECEIPT, OTHER)))

    asyncio.run(both())
    assert (len(client.requests), kept(manager)) == (3, 2)


def test_the_same_file_again_is_sent_once():
    manager, client = manager_of(CHAT, CHAT, CHAT)
    for files in ([RECEIPT], [RECEIPT], []):
        manager.converse("look", "s", files=files)
        assert seen(client) == [RECEIPT]


def test_the_user_is_told_of_an_earlier_file_that_no_longer_fits_or_is_gone():
    manager, client = manager_of(CHAT, CHAT, CHAT)
    manager.converse("look", "s", files=[RECEIPT])
    turn = manager.converse("and these", "s", files=[picture(f"{n}.png") for n in range(10)])
    assert "no longer see receipt.png" in turn.reply
    assert len(seen(client)) == kept(manager) == 10
    manager.store.prune("session_file", older_than=0)
    assert "no longer see" in manager.converse("well?", "s").reply


def test_a_turn_id_covers_the_files():
    manager, _ = manager_of(CHAT)
    first = manager.converse("look", "s", files=[RECEIPT], turn_id="t")
    assert manager.converse("look", "s", files=[picture()], turn_id="t").plan.id == first.plan.id
    for files in ([OTHER], [], [RECEIPT, OTHER]):
        with pytest.raises(Conflict):
            manager.converse("look", "s", files=files, turn_id="t")
    assert kept(manager) == 1


@pytest.mark.parametrize("reply", [CHAT, step("claim", total=42)])
@pytest.mark.parametrize("end", ["cancel", "delete", "erase"])
def test_files_go_with_their_session_even_those_from_before_sign_in(end, reply):
    manager, _ = manager_of(reply, CHAT)
    ann = ActionContext(owner="ann")
    manager.converse("claim", "s", files=[RECEIPT])
    manager.converse("and this", "s", files=[OTHER], context=ann)
    assert kept(manager) == 2
    getattr(manager, end)("ann" if end == "erase" else "s", context=ann)
    assert kept(manager) == 0


def test_an_expired_session_shows_and_keeps_no_file():
    client = ScriptedClient([CHAT] * 3)
    manager = ConversationManager(Planner(client, [claim]), ttl=1e-9)
    manager.converse("look", "s", files=[RECEIPT])
    manager.converse("well?", "s")
    assert (seen(client), kept(manager)) == ([], 0)
    manager.converse("look", "s", files=[RECEIPT])
    assert (manager.prune(), kept(manager)) == (1, 0)


def test_too_many_files_are_refused_before_anything_happens():
    manager, client = manager_of()
    with pytest.raises(BadFile, match="11 files, and the limit is 10"):
        manager.converse("look", "s", files=[RECEIPT] * 11)
    assert not client.requests and not manager.store.list("session")


class TextOnly(ChatClient):
    """An app's own client, which knows nothing of files."""

    async def acomplete(self, request):
        return ChatResponse(Message("assistant", '{"message": "Text it is.", "steps": []}'))


@pytest.mark.parametrize("model", [TextOnly(), "local"])
def test_a_model_that_cannot_take_a_file_says_so_and_the_session_goes_on(model):
    manager = ConversationManager(Planner(model, [claim]))
    turn = manager.converse("claim this", "s", files=[RECEIPT])
    assert "can't read the attached file" in turn.reply
    assert turn.plan.errors[0].code == "file_unread" and "'images'" in turn.plan.errors[0].message
    assert "attached" not in manager.converse("hello", "s").reply


def test_the_tier_that_can_take_the_file_is_asked_and_gets_the_retries():
    pictures = ScriptedClient(capabilities=Capabilities(images=True))
    able = ScriptedClient([ModelUnavailable(status=503, retry_after=0), step("claim", total=42)], name="able")
    planner = Planner(pictures, [claim], fallbacks=[able, TextOnly()])
    assert planner.plan("claim", files=[INVOICE]).model == "able"
    assert not pictures.requests


def test_an_outage_is_not_blamed_on_the_file():
    planner = Planner(ScriptedClient([ModelUnavailable("down")]), [claim], fallbacks=[TextOnly()])
    assert planner.plan("claim", files=[RECEIPT]).errors[0].code == "model_failed"


def test_after_an_outage_the_user_is_told_to_attach_the_file_again():
    manager, _ = manager_of(ModelUnavailable("down"))
    assert "receipt.png. Attach it again" in manager.converse("claim", "s", files=[RECEIPT]).reply
    assert kept(manager) == 0


@pytest.mark.parametrize(
    ("args", "each", "suggested"),
    [
        ({"amounts": [12, 30]}, None, [[12, 30]]),
        ({"amounts": [{"from_item": ""}]}, [12, 30], [12, 30]),
    ],
)
def test_grounded_lists_and_items_from_a_file_are_suggested(args, each, suggested):
    @action
    def settle(amounts: Annotated[list[int], Param(grounded=True)]) -> None:
        """Settle bills."""

    reply = {"steps": [{"action": "settle", "args": args, "for_each": each}]}
    manager = ConversationManager(Planner(ScriptedClient([reply]), [settle]))
    assert [q.suggested for q in manager.converse("settle", "s", files=[INVOICE]).pending_params] == suggested
    assert manager.converse("yes", "s").plan.status is PlanStatus.READY


def test_a_drafter_that_declares_files_gets_them():
    class Scanner:
        name, capabilities = "scanner", Capabilities(pdfs=True)

        def draft(self, request):
            return step("claim", total=len(request.files[0].data))

    plan = Planner(Scanner(), [claim]).plan("", files=[INVOICE])
    assert (plan.steps[0].args, plan.steps[0].sources) == ({"total": 32}, {"total": "file"})


def test_a_refused_file_is_tried_once_keeps_the_open_plan_and_downgrades_nothing():
    refusal = RequestRejected("Invalid content type.", status=400)
    manager, client = manager_of(step("claim", total=42), refusal, refusal, CHAT)
    plan = manager.converse("claim 42", "s").plan
    for _ in range(2):
        turn = manager.converse("here", "s", files=[RECEIPT])
        assert "can't read the attached file" in turn.reply
        assert "Invalid content type" in turn.plan.errors[0].message
    manager.converse("hm", "s")
    assert client.requests[-1].tools and not seen(client)
    assert manager.state("s").plan.id == plan.id


@pytest.mark.parametrize(
    "cause",
    ["Your credit balance is too low.", "'temperature' does not support 0.2.", "Unknown parameter: 'sed'."],
)
def test_a_file_is_not_blamed_for_another_refusal(cause):
    client = ScriptedClient([RequestRejected(cause, status=400)] * 10)
    (error,) = Planner(client, [claim]).plan("claim this", files=[RECEIPT]).errors
    assert (error.code, cause in error.message) == ("model_failed", True)


def test_tools_that_are_refused_beside_a_file_are_still_used_without_one():
    refusal = RequestRejected("Tools cannot be combined with images.", status=400)
    client = ScriptedClient([refusal, CHAT, refusal, CHAT, CHAT])
    planner = Planner(client, [claim])
    for files in ([RECEIPT], [RECEIPT], []):
        assert planner.plan("hm", files=files).no_action
    assert [bool(request.tools) for request in client.requests] == [True, False, True, False, True]


def test_redact_refuses_a_file():
    manager, client = manager_of(redact=re.compile(r"\d{9}"))
    turn = manager.converse("claim this", "s", files=[RECEIPT])
    assert "cannot be redacted" in turn.plan.errors[0].message
    assert not client.requests and kept(manager) == 0


def test_files_count_against_limits_and_budgets():
    limited = Planner(ScriptedClient(), [claim], limits=Limits(prompt_tokens=3_000))
    assert "'files', at 3,200" in limited.plan("hm", files=[INVOICE]).errors[0].message
    planner = Planner(ScriptedClient([CHAT]), [claim], budgets=[Budget(MemoryStore(), tokens=3_000)])
    ann = ActionContext(owner="ann")
    planner.plan("hm", files=[INVOICE], context=ann)
    assert planner.plan("hm", context=ann).errors[0].code == "over_budget"


ENCODED = base64.b64encode(RECEIPT.data).decode()


@pytest.mark.parametrize(
    "reply",
    [
        step("claim", total=42),
        RequestRejected(f"Bad url 'data:image/png;base64,{ENCODED}'", status=400),
        RuntimeError(f"cannot take {RECEIPT.data!r}"),
    ],
    ids=["a plan", "a refusal", "a crash"],
)
def test_the_bytes_reach_only_the_model(reply, caplog):
    caplog.set_level(logging.DEBUG)
    events, client = [], ScriptedClient([reply])
    planner = Planner(Tier(client, max_retries=0), [claim], on_event=events.append)
    manager = ConversationManager(planner)
    turn = manager.converse("claim this", "s", files=[RECEIPT])
    prompt = planner.preview_prompt("claim this", files=[RECEIPT])
    assert "[file: receipt.png]" in prompt
    shown = str([turn, turn.plan.to_json(), events, caplog.text, client.requests, manager.state("s"), prompt])
    assert ENCODED[:24] not in shown and "x89PNG" not in shown


def test_a_sensitive_value_from_a_file_is_asked_for_and_never_repeated():
    @action
    def link(iban: Annotated[str, Param(sensitive=True, grounded=True)]) -> None:
        """Link an account."""

    client = ScriptedClient([step("link", iban="DE8937040044"), CHAT])
    manager = ConversationManager(Planner(client, [link]))
    turn = manager.converse("link this", "s", files=[RECEIPT])
    assert [(q.name, q.suggested) for q in turn.pending_params] == [("iban", None)]
    manager.converse("why do you need it?", "s")
    assert "DE8937040044" not in str(client.requests[-1].messages)
