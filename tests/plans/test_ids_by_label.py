"""Choices that are ids: how a name finds its id, and who is shown the name."""

import re
from typing import Annotated

import pytest

from argi_actions import Param, PlanExecutor, Planner, Tier, action
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from tests.plans.support import bind, planner_for, step

NUMBERED = {1: "Ann Lee", 3: "Tom Fox", 4: "Jo Ash", 5: "Jo Ash"}
fixed_and_live = pytest.mark.parametrize("choices", [NUMBERED, lambda: NUMBERED], ids=["fixed", "live"])


def mailing(choices=NUMBERED, kind=int, approval=False, **param):
    @action(approval=approval)
    def mail(to: Annotated[kind, Param(choices=choices, **param)], text: str = "Hi"):
        return to

    return mail


def mailer(*args, **param):
    return planner_for(mailing(*args, **param))


def doctors_at(clinic: int):
    return {1: {10: "Dr Ada"}, 2: {10: "Dr Cy"}}[clinic]


@action(approval=["nurse", "clerk"])
def book(
    doctor: Annotated[int, Param(choices=doctors_at)],
    clinic: Annotated[int, Param(choices=lambda: {1: "North", 2: "South"})],
    note: str = "",
): ...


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
    assert asked.labels == ["Ann Lee"]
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
    ("labels", "words", "offered"),
    [
        (["Ann Lee", "Ann Roy"], "mail Ann Roy", [2]),
        (["Dr Ada", "Dr Bo"], "mail Dr Bo", [2]),
        (["Bank of the West", "Tom Fox"], "mail Tom the report", [2]),
        (["田中太郎", "山田花子"], "山田花子にメールして", [2]),
        (["Tom Fox", "Ann Lee"], "mail Ann Lee 1 time", [2]),
        (["Jo Ash", "Jo Ash"], "mail Jo Ash", [1, 2]),
        (["Tom Fox", "Bank of the West"], "mail the boss", None),
        (["Express post", "Standard post"], "by the fastest post", None),
        (["Tom Fox", "Ann Lee"], "mail Tom about Ann Lee", None),
        (["Tom Fox", "Ann Lee"], "mail number 1", None),
    ],
)
def test_the_first_choice_is_doubted_only_if_another_fits_the_words_better(labels, words, offered):
    plan = mailer(dict(enumerate(labels, 1))).bind({"steps": [step("mail", to=1)]}, words)
    assert [list(asked.choices) for asked in plan.pending_params] == ([offered] if offered else [])


@pytest.mark.parametrize("sensitive", [False, True])
def test_an_id_that_answers_a_narrowed_question_is_not_a_place_in_its_list(sensitive):
    planner = mailer({2: "Tom Fox", 4: "Jo Ash", 5: "Jo Ash"}, sensitive=sensitive)
    plan = planner.bind({"steps": [step("mail", to="Jo Ash")]}, "mail Jo Ash")
    assert planner.revise(plan, {"to": 2}).steps[0].args["to"] == 2


def test_only_the_latest_message_can_name_another_choice():
    correction = {"revises": True, "steps": [step("mail", to=3)]}
    model = ScriptedClient([{"steps": [step("mail", to=1)]}, correction, correction])
    manager = ConversationManager(Planner(model, [mailing()]))
    manager.converse("mail Ann Lee", "c")
    doubted = manager.converse("rather Jo", "c")
    assert doubted.plan.status == "PENDING" and "It stays Ann Lee" in doubted.reply
    assert manager.converse("no, my boss instead", "c").plan.steps[0].args["to"] == 3


@fixed_and_live
def test_a_question_about_a_list_or_one_item_keeps_its_labels(choices):
    planner = mailer(choices, list[int])
    for args in ({}, {"to": ["Jo Ash", "Ann Lee"]}):
        plan = planner.bind({"steps": [step("mail", **args)]}, "mail Jo Ash and Ann Lee")
        assert "Jo Ash" in planner.revise(plan, {"text": "Hello"}).pending_params[0].labels


def test_a_program_may_give_a_label():
    assert mailer().bind({"program": 'mail(to="Tom Fox")'}, "mail Tom Fox").steps[0].args["to"] == 3


def test_a_label_is_found_among_choices_that_depend_on_another_argument():
    plan = bind([book], step("book", doctor="Dr Ada", clinic="North"), request="Dr Ada at North")
    assert (plan.status, plan.steps[0].args["doctor"], plan.steps[0].args["clinic"]) == ("READY", 10, 1)
    plan = bind([book], step("book", doctor="Dr Ada"), request="Dr Ada")
    assert [asked.name for asked in plan.pending_params] == ["doctor", "clinic"]


@fixed_and_live
def test_the_items_of_a_loop_may_be_labels_and_show_them(choices):
    mail = mailing(choices, approval=True, grounded=True)
    each = {**step("mail", to={"from_item": ""}), "for_each": ["Ann Lee", "Tom Fox"]}
    plan = planner_for(mail).revise(bind([mail], each, request="mail Ann Lee and Tom Fox"), {"text": "Yo"})
    assert plan.confirmation().splitlines() == [
        "Mail: to 1 (Ann Lee), text Yo",
        "Mail: to 3 (Tom Fox), text Yo",
    ]
    executor = PlanExecutor([mail], ask_upfront=True)
    run = executor.execute(plan)
    assert [each.labels for each in run.approvals] == [{"to": "Ann Lee"}, {"to": "Tom Fox"}]
    assert run.totals == {}
    run = executor.approve_all(run.run_id, [each.id for each in run.approvals], by="ida")
    assert [each.value for each in run.steps] == [1, 3]


def test_a_label_is_refused_in_an_item_that_another_argument_takes_as_text():
    each = {**step("mail", to={"from_item": ""}, text={"from_item": ""}), "for_each": ["Tom Fox"]}
    assert "to needs the value 3, and not its label" in bind([mailing()], each, request="Tom Fox").explain()


def test_the_labels_of_a_revised_list_are_in_its_order():
    mail = mailing(kind=list[int], approval=True)
    plan = planner_for(mail).revise(bind([mail], step("mail", to=[1, 3])), {"to": [4, 3]})
    assert PlanExecutor([mail]).execute(plan).approvals[0].labels == {"to": "Jo Ash, Tom Fox"}


@pytest.mark.parametrize(
    ("edit", "labels"), [({"clinic": 2}, {}), ({"note": "Soon"}, {"doctor": "Dr Ada", "clinic": "North"})]
)
def test_an_edit_drops_the_labels_that_depend_on_it(edit, labels):
    executor = PlanExecutor([book])
    run = executor.execute(bind([book], step("book", doctor=10, clinic=1)))
    assert (
        executor.approve(run.run_id, run.approvals[0].id, by="ida", args=edit).approvals[0].labels == labels
    )


@pytest.mark.parametrize(
    ("label", "pattern"), [('Zoë "Z" Ng', 'Zoë "Z" Ng'), ("Ann\nzoë@x.com", r"\bzoë@x\.com")]
)
def test_a_label_is_redacted_however_json_escapes_it(label, pattern):
    model = ScriptedClient([{"steps": [step("mail", to=1)]}])
    Planner(model, [mailing({1: label})], redact=re.compile(pattern)).plan("mail her")
    prompt = "".join(message.content for message in model.requests[0].messages)
    assert "[PRIVATE_1]" in prompt and "zoë" not in prompt.lower()
