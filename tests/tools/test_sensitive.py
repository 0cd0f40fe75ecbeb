import json
import re
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from argi_actions import (
    ActionContext,
    ActionFailed,
    Param,
    Plan,
    PlanExecutor,
    Planner,
    Tool,
    ToolRegistry,
    UsageError,
    action,
)
from argi_actions.agents import Agent
from argi_actions.chat import ChatClient, ChatRequest, ChatResponse, Delta, Message, ToolCall
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient

IBAN, SPACED, OTHER = "DE89370400440532013000", "de89 3704 0044 0532 0130 00", "NL91ABNA0417164300"
MASK = "**********"
Iban = Annotated[str, Param(sensitive=True), Field(pattern=r"^[A-Z]{2}\w{16,20}$")]


def leaks(*things):
    return any(part in re.sub(r"\W", "", str(things)).upper() for part in (IBAN[4:16], OTHER[4:16]))


def bank(error=None, **options):
    paid = []

    @action(**options)
    def pay(iban: Iban, amount: int, context: ActionContext) -> str:
        context.progress(f"Paying {iban}")
        if error:
            raise error(f"{iban} is closed")
        paid.append((iban, amount))
        return f"Paid {amount} to {iban}"

    return pay, paid


def paying(**args):
    return {"steps": [{"id": "s1", "action": "pay", "args": args}]}


def calling(**args):
    return ChatResponse(Message("assistant", tool_calls=(ToolCall("1", "pay", json.dumps(args)),)))


def test_only_the_action_and_its_approver_get_the_value():
    (pay, paid), events, notices = bank(approval=True, quote=lambda iban: f"Free to {iban}"), [], []
    model = ScriptedClient([paying(iban=IBAN, amount=5) | {"message": f"Paying {IBAN}"}])
    plan = Planner(model, [pay]).plan(f"pay 5 to {SPACED} today")
    assert not leaks(plan, plan.explain(), plan.confirmation(), plan.to_mermaid(), plan._repr_html_())
    executor = PlanExecutor([pay], on_event=events.append, notify=notices.append)
    paused = executor.execute(Plan.from_json(plan.to_json()), request=f"pay {IBAN} today")
    executor.sweep()
    assert (
        paused.approvals[0].args["iban"]
        == paused.to_dict(reveal=True)["approvals"][0]["args"]["iban"]
        == IBAN
    )
    run = executor.approve(paused.run_id, paused.approvals[0].id, by="mia", args={"iban": OTHER})
    run = executor.approve(run.run_id, run.approvals[0].id, by="mia")  # The edit has changed the quote.
    assert paid == [(OTHER, 5)]
    assert notices[0].args == {"iban": MASK, "amount": 5}
    for each in (paused, run):
        assert not leaks(each, each.explain(), each.to_json(), each.to_json(public=True), each.history)
    assert not leaks(events, notices)
    assert executor.runs(text="today")
    assert not executor.runs(text=IBAN) and not executor.runs(text=OTHER)


@pytest.mark.parametrize("error", [ActionFailed, ValueError])
def test_errors_and_logs_are_masked(error, caplog):
    (pay, _), events = bank(error), []
    plan = Planner(ScriptedClient([]), [pay]).bind(paying(iban=IBAN, amount=5))
    run = PlanExecutor([pay], on_event=events.append).execute(plan)
    assert f"{MASK} is closed" in run.error + caplog.text
    assert not leaks(run.error, events, caplog.text)


def test_a_value_that_is_refused_is_masked_too():
    plan = Planner(ScriptedClient([paying(iban=IBAN + "!", amount=5)]), [bank()[0]]).plan(f"pay 5 to {IBAN}!")
    assert plan.status != "READY"
    assert not leaks(plan.to_json())


def test_loops_copies_programs_and_look_ups_are_masked():
    @action(read_only=True)
    def holder(iban: Iban) -> str:
        return "Ann"

    def tell(text: str): ...

    pay, paid = bank()
    actions = [pay, holder, tell]
    planner = Planner(ScriptedClient([]), actions, lookups=True)
    program = planner.bind(
        {"program": f"n = holder(iban='{OTHER}')\npay(iban='{IBAN}', amount=1)\ntell(text=n + ' {IBAN}')"}
    )
    loop = planner.bind(
        {"steps": [{"action": "pay", "for_each": [IBAN], "args": {"iban": {"from_item": ""}, "amount": 2}}]}
    )
    for plan in (program, loop):
        run = PlanExecutor(actions).execute(plan)
        assert not leaks(plan.explain(), plan.confirmation(), plan.lookups, run.to_json(), run.explain())
    assert paid == [(IBAN, 1), (IBAN, 2)]


def test_later_prompts_have_a_mask_and_a_mask_is_never_paid():
    pay, paid = bank()
    model = ScriptedClient(
        [
            paying(iban=IBAN),
            paying(iban=MASK, amount=7) | {"revises": True},
            "Done.",
            paying(iban=MASK, amount=8),
        ]
    )
    manager = ConversationManager(Planner(model, [pay]))
    manager.converse(f"pay {SPACED}", "chat")
    turn = manager.converse("let us make that 7 then, not more", "chat")
    manager.execute("chat", turn.plan.id)
    assert paid == [(IBAN, 7)]
    assert "".join(manager.stream_response("chat", turn.plan.id)) == "Done."
    again = manager.converse("pay 8 to the same account", "chat")
    assert [question.name for question in again.pending_params] == ["iban"]
    manager.answer("chat", {"iban": OTHER})
    assert not leaks(model.requests[1:], manager.state("chat").transcript)


def test_a_corrected_program_keeps_the_value():
    pay, paid = bank()
    model = ScriptedClient(
        [
            {"program": f"pay(iban='{IBAN}', amount=1)"},
            {"program": f"pay(iban='{MASK}', amount=2)", "revises": True},
        ]
    )
    manager = ConversationManager(Planner(model, [pay], lookups=True))
    manager.converse(f"pay 1 to {IBAN}", "chat")
    manager.execute("chat", manager.converse("no, pay 2", "chat").plan.id)
    assert paid == [(IBAN, 2)]
    assert not leaks(model.requests[1])


def test_a_program_that_waits_is_masked_in_the_next_prompt():
    pay, paid = bank()
    model = ScriptedClient(
        [{"program": f"pay(iban='{IBAN}', amount=one([1, 2]))"}, {"steps": [], "message": "Hi."}]
    )
    manager = ConversationManager(Planner(model, [pay], lookups=True))
    manager.converse(f"pay 1 or 2 to {IBAN}", "chat")
    manager.converse("good morning to you", "chat")
    manager.execute("chat", manager.converse("2", "chat").plan.id)
    assert paid == [(IBAN, 2)]
    assert not leaks(model.requests[1])


def test_an_agent_forgets_the_value_with_the_next_request():
    pay, paid = bank()
    model = ScriptedClient(
        [calling(iban=IBAN, amount=5), "Paid.", calling(iban=MASK, amount=6), "Which account?"]
    )
    agent = Agent(model, [pay])
    agent.run("pay 6 more", session_id=agent.run(f"pay 5 to {IBAN}").session_id)
    assert paid == [(IBAN, 5)]
    assert not leaks(model.requests[2:])


def test_marking_a_parameter_changes_no_fingerprint():
    class Card(BaseModel):
        number: Annotated[str, Param(sensitive=True)]

    def charge(card: Card): ...

    assert ToolRegistry(charge)["charge"].sensitive == ("card",)
    schema = {"type": "object", "properties": {"iban": {"type": "string"}}}
    plain, marked = (
        Tool.from_schema("pay", "", schema, lambda iban: 1, sensitive=names) for names in ([], ["iban"])
    )
    assert plain.fingerprint == marked.fingerprint
    older = Planner(ScriptedClient([]), [plain]).bind(paying(iban=IBAN), f"pay {IBAN}")
    assert not leaks(PlanExecutor([marked]).execute(older).to_json())


PRIVATE = re.compile(r"DE\d{20}|Zoë O'Brien")


@pytest.mark.parametrize("redact", [PRIVATE, PRIVATE.findall])
@pytest.mark.parametrize(
    "reply",
    [
        paying(iban="[PRIVATE_1]", name="[PRIVATE_2]'PRIVATE_3"),
        calling(iban="[PRIVATE_1]", name="[PRIVATE_2]'[PRIVATE_3]"),
        {"program": 'pay(iban="[PRIVATE_1]", name="[PRIVATE_2]\'[PRIVATE_3]")'},
    ],
)
def test_every_tier_gets_placeholders_and_the_plan_gets_the_values(redact, reply):
    def pay(iban: Annotated[str, Param(grounded=True)], name: str): ...

    first, second = ScriptedClient([{"steps": [{"action": "nothing"}]}]), ScriptedClient([reply])
    plan = Planner(first, [pay], fallbacks=[second], redact=redact).plan(f"pay {IBAN}, Zoë O'Brien")
    assert plan.status == "READY"
    assert plan.steps[0].args == {"iban": IBAN, "name": "Zoë O'Brien"}
    assert not leaks(first.requests, second.requests) and "Brien" not in str(second.requests)


def test_an_agents_results_are_redacted():
    pay, paid = bank()
    model = ScriptedClient([calling(iban="[PRIVATE_1]", amount=5), "Paid to [PRIVATE_1]."])
    assert Agent(model, [pay], redact=PRIVATE).run(f"pay 5 to {IBAN}").output == f"Paid to {IBAN}."
    assert paid == [(IBAN, 5)]
    assert not leaks(model.requests)


def test_a_stream_is_restored_across_its_pieces():
    class Speller(ChatClient):
        text = "[a] [PRIVATE_1] or [PRIVATE_2], not [PRIVATE_9] P"

        async def acomplete(self, request):
            return ChatResponse(Message("assistant", self.text))

        async def astream(self, request):
            for letter in self.text:
                yield Delta(letter)
            yield await self.acomplete(request)

    (client,) = Planner(Speller(), [], redact=PRIVATE).chat_clients
    *deltas, whole = client.stream(ChatRequest([Message("user", f"[PRIVATE_1] {IBAN}")]))
    assert "".join(each.text for each in deltas) == whole.text == f"[a] [PRIVATE_1] or {IBAN}, not {MASK} P"


def test_a_placeholder_that_the_model_made_up_is_asked_for():
    def pay(iban: str): ...

    plan = Planner(ScriptedClient([paying(iban="[PRIVATE_7]")]), [pay], redact=PRIVATE).plan(f"pay {IBAN}")
    assert [question.name for question in plan.pending_params] == ["iban"]


def test_a_hook_that_fails_sends_nothing():
    model = ScriptedClient([])
    with pytest.raises(UsageError, match="list of the private pieces"):
        Planner(model, [], redact=lambda text: text.replace(IBAN, "")).plan(IBAN)
    assert Planner(model, [], redact=lambda text: 1 / 0, deadline=0.1).plan(IBAN).status == "ERROR"
    assert not model.requests
