"""Labelled choices, summaries and the confirmation."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest

from argi_actions import (
    ActionContext,
    Param,
    Plan,
    PlanExecutor,
    Planner,
    Tier,
    ToolRegistry,
    UsageError,
    action,
)
from argi_actions.testing import ScriptedClient
from tests.plans.support import bind, planner_for, ref, step

PEOPLE = {"c7": "Ann Lee", "c9": "Ann Roy"}


def mailer(choices=lambda: PEOPLE, kind=str, grounded=False):
    @action
    def mail(to: Annotated[kind, Param(choices=choices, grounded=grounded)], text: str = "Hi"): ...

    return planner_for(mail)


def refunding(summary):
    @action(summary=summary)
    def refund(order_id: str, amount: Decimal): ...

    return refund


@action(read_only=True)
def find_total(order_id: str) -> Decimal: ...


@pytest.mark.parametrize("choices", [PEOPLE, lambda: PEOPLE], ids=["fixed", "live"])
@pytest.mark.parametrize("answer", ["c9", "ann roy", 2, " 2"])
def test_a_stored_question_takes_a_choice_its_label_or_its_number(choices, answer):
    planner = mailer(choices)
    plan = Plan.from_json(planner.bind({"steps": [step("mail")]}, "mail Ann").to_json())
    (asked,) = plan.pending_params
    assert (asked.choices, asked.labels) == (["c7", "c9"], ["Ann Lee", "Ann Roy"])
    assert "2. Ann Roy" in plan.explain()
    ready = planner.revise(plan, {"to": answer})
    assert ready.confirmation() == "Mail: to c9 (Ann Roy), text Hi"
    assert planner.revise(ready, {"to": "c7"}).steps[0].labels == {"to": "Ann Lee"}


@pytest.mark.parametrize("answer", [0, 3, -1, True, "Ann"])
def test_an_answer_that_names_no_single_choice_is_asked_again(answer):
    planner = mailer()
    assert planner.revise(planner.bind({"steps": [step("mail")]}), {"to": answer}).status == "PENDING"


def test_a_choice_beats_a_number_and_a_shared_label_names_nothing():
    planner = mailer(lambda: {2: "Ann", 1: "Ann"}, int)
    plan = planner.bind({"steps": [step("mail")]})
    assert planner.revise(plan, {"to": 1}).steps[0].args["to"] == 1
    assert planner.revise(plan, {"to": "Ann"}).status == "PENDING"


@pytest.mark.parametrize("choices", [PEOPLE, lambda: PEOPLE], ids=["fixed", "live"])
def test_a_label_that_the_user_said_grounds_its_own_choice_only(choices):
    planner = mailer(choices, grounded=True)
    for written in ("c9", "Ann Roy"):
        plan = planner.bind({"steps": [step("mail", to=written)]}, "mail Ann Roy")
        assert (plan.status, plan.steps[0].args["to"], plan.steps[0].sources["to"]) == ("READY", "c9", "user")
    assert planner.bind({"steps": [step("mail", to="c7")]}, "mail Ann Roy").status == "PENDING"


NUMBERED = {1: "Ann Lee", 3: "Tom Fox", 4: "Jo Ash", 5: "Jo Ash"}
fixed_and_live = pytest.mark.parametrize("choices", [NUMBERED, lambda: NUMBERED], ids=["fixed", "live"])


@fixed_and_live
@pytest.mark.parametrize(
    ("kind", "written", "meant"), [(int, "tom fox", 3), (list[int], ["Tom Fox", "Ann Lee"], [3, 1])]
)
def test_a_label_stands_for_an_id_that_is_a_number(choices, kind, written, meant):
    plan = mailer(choices, kind).bind({"steps": [step("mail", to=written)]}, "mail Tom Fox and Ann Lee")
    assert (plan.status, plan.steps[0].args["to"], plan.steps[0].sources["to"]) == ("READY", meant, "user")


@fixed_and_live
@pytest.mark.parametrize(
    ("name", "offered"), [("Jo Ash", [4, 5]), ("Tom", [3]), ("Tom Fix", [3]), ("Zed", [1, 3, 4, 5])]
)
def test_a_name_that_fits_no_single_label_is_asked_about(choices, name, offered):
    plan = mailer(choices, int).bind({"steps": [step("mail", to=name)]}, f"mail {name}")
    (asked,) = plan.pending_params
    assert (asked.choices, asked.labels) == (offered, [NUMBERED[each] for each in offered])


@fixed_and_live
def test_a_name_that_the_model_made_up_is_its_own_mistake(choices):
    assert mailer(choices, int).bind({"steps": [step("mail", to="Zed")]}, "mail Tom").status == "ERROR"


@fixed_and_live
@pytest.mark.parametrize(
    ("kind", "guess"), [(int, 3), (int, "3"), (int, "Tom Fox"), (list[int], [1, 3]), (list[int], "[3]")]
)
@pytest.mark.parametrize("words", ["mail Ann Lee", "it is Ann's turn"])
def test_a_guess_is_asked_about_if_the_user_named_someone_else(choices, kind, guess, words):
    planner = mailer(choices, kind)
    plan = planner.bind({"steps": [step("mail", to=guess)]}, words)
    (asked,) = plan.pending_params
    assert asked.labels == list(NUMBERED.values())
    ready = planner.revise(plan, {asked.name: 3})
    assert planner.revise(ready, {"text": "Hello"}).status == "READY"


@fixed_and_live
@pytest.mark.parametrize("words", ["mail Tom", "mail Tom and not Ann", "mail my boss"])
def test_a_guess_that_the_users_words_allow_is_only_marked(choices, words):
    plan = mailer(choices, int).bind({"steps": [step("mail", to=3)]}, words)
    assert (plan.status, plan.steps[0].sources["to"]) == ("READY", "inferred")


@fixed_and_live
def test_the_embedded_model_reads_a_label(choices):
    @action
    def waive_fee(patient: Annotated[int, Param(choices=choices)], amount: int): ...

    planner = Planner("local", [waive_fee])
    assert planner.plan("waive 3 for Ann Lee").steps[0].args == {"patient": 1, "amount": 3}
    assert planner.plan("waive 50 for patient 3").steps[0].args == {"patient": 3, "amount": 50}


def prompt_for(request, style="calls", **param):
    @action
    def mail(to: Annotated[int, Param(**param)]): ...

    model = ScriptedClient([{"steps": [step("mail", to=3)]}])
    Planner(Tier(model, style=style), [mail]).plan(request)
    return "\n".join(message.content for message in model.requests[0].messages)


@fixed_and_live
@pytest.mark.parametrize("style", ["calls", "document", "program"])
def test_the_model_is_told_which_label_each_id_has(choices, style):
    assert '{"value":3,"label":"Tom Fox"}' in prompt_for("mail him", style, choices=choices)


@fixed_and_live
def test_the_model_is_not_told_the_labels_of_a_sensitive_parameter(choices):
    assert "Tom Fox" not in prompt_for("mail him", choices=choices, sensitive=True)


def test_of_a_long_list_the_model_is_told_the_labels_that_the_request_may_mean():
    people = {number: f"Tom Smith{number}" for number in range(10, 500)} | {3: "Tom Fox", 1: "Ann Lee"}
    prompt = prompt_for("mail Tom Fox", choices=lambda: people)
    assert '"mail.to":[{"value":3,"label":"Tom Fox"},' in prompt
    assert prompt.count('"label"') == 20 and "Ann Lee" not in prompt


def test_an_approval_names_an_id_until_an_approver_changes_it():
    @action(approval=["doctor", "clerk"])
    def waive(patient: Annotated[int, Param(choices=NUMBERED)], amount: int): ...

    executor = PlanExecutor([waive])
    run = executor.execute(bind([waive], step("waive", patient=3, amount=50)))
    assert [each.labels for each in run.approvals] == [{"patient": "Tom Fox"}] * 2
    assert 'doctor must approve waive(patient=3 ("Tom Fox"), amount=50)' in run.explain()
    run = executor.approve(run.run_id, run.approvals[0].id, by="ida", args={"patient": 1})
    assert run.approvals[0].args["patient"] == 1
    assert [each.labels for each in (*run.approvals, *run.decisions) if each.status != "withdrawn"] == [
        {},
        {},
    ]


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        (None, "Refund: order id W1, amount 19.9"),
        ("Pay back {amount} for {order_id:label}", "Pay back 19.9 for W1"),
        ("{amount:.2f} or {amount:.0f} or {amount:EUR}", "19.90 or 19.9 or 19.9 EUR"),
        (lambda amount: f"Pay {amount * 2 / 2:.2f}\nnow", "Pay 19.90\\nnow"),
        (lambda amount: 1 / 0, "Refund: order id W1, amount 19.9"),
    ],
)
def test_a_summary_words_a_call(summary, expected):
    plan = bind([refunding(summary)], step("refund", order_id="W1", amount="19.9"), request="W1 19.9")
    assert Plan.from_json(plan.to_json()).confirmation() == expected


def test_a_summary_follows_a_revision_and_the_locale():
    planner = planner_for(refunding({"en": "Refund {amount}", "de": "{amount:EUR} erstatten"}))
    german = ActionContext(locale="de-DE")
    plan = planner.bind({"steps": [step("refund", order_id="W1", amount="5")]}, "W1 5", context=german)
    assert planner.revise(plan, {"amount": "1200.5"}).confirmation() == "1.200,50\xa0€ erstatten"


def test_a_summary_hides_no_guess_item_or_condition():
    each = {**step("refund", order_id={"from_item": ""}, amount="5"), "for_each": ["W1", "W2"]}
    each["when"] = {"value": ref("s1"), "is": "gt", "to": 9}
    plan = bind(
        [find_total, refunding("Refund {order_id}")], step("find_total", order_id="W1"), each, request="W1 W2"
    )
    assert plan.confirmation().splitlines() == [
        "1. Find total: order id W1",
        "2. Refund W1 (amount 5 [inferred]); only if the result of step 1 is above 9",
        "2. Refund W2 (amount 5 [inferred]); only if the result of step 1 is above 9",
    ]


def test_a_summary_function_is_not_called_without_its_values():
    steps = step("find_total", order_id="W1"), step("refund", order_id="W1", amount=ref("s1"))
    plan = bind([find_total, refunding(lambda amount: f"Pay {amount}")], *steps, request="W1")
    assert plan.confirmation().endswith("2. Refund: order id W1, amount the result of step 1")


async def _waits(): ...


@pytest.mark.parametrize(
    "summary", ["{total}", "{}", "{amount", "{amount!r}", "{amount:>999}", {}, 5, _waits]
)
def test_a_bad_summary_is_refused_when_it_is_declared(summary):
    with pytest.raises(UsageError):
        ToolRegistry([refunding(summary)])


def test_a_plan_that_only_answers_is_no_fault():
    plan = Plan.from_json(Plan.answering("It ships today.").to_json())
    assert (plan.is_answer, plan.no_action, plan.explain()) == (True, True, "Answer: It ships today.")
    assert not bind([find_total]).is_answer


def test_a_revision_keeps_the_request():
    planner = mailer()
    assert (
        planner.revise(planner.bind({"steps": [step("mail")]}, "mail Ann"), {"to": 1}).request == "mail Ann"
    )


def test_format_2_is_written_only_where_it_is_needed_and_still_opens():
    stored = json.loads(Path(__file__).with_name("format_2.json").read_text())
    plans = [Plan.from_json(each) for each in stored]
    assert [json.loads(plan.to_json()) for plan in plans] == stored
    assert [each["format"] for each in stored] == [2, 2]
    assert plans[1].steps[1].sources == {"text": "untrusted"}
    ready = mailer().revise(plans[0], {"to": "Ann Lee"})
    assert (ready.status, ready.to_dict()["format"]) == ("READY", 1)
