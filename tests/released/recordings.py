"""Programs that the release recorded. Each takes a model, and checks its own result."""

from argi_actions import Planner
from argi_actions.agents import Agent
from argi_actions.chat import Capabilities
from argi_actions.conversation import ConversationManager
from argi_actions.testing import assert_plan
from tests.released.shop import FIND, REFUND, RESERVE, Shop, calling, step, steps

TEXT_ONLY = Capabilities(tools=False, json_schema=False, json_mode=False)
FINDING = calling("find_orders", '{"customer": "Ann"}')


def plan(model):
    planner = Planner(model, [Shop()], persona="Be brief.", max_attempts=2)
    assert_plan(planner.plan("seat A1, and 19.90 back"), steps=[RESERVE, REFUND])


def plan_with_lookups(model):
    shop = Shop()
    planner = Planner(model, [shop.refund], lookups=[shop.find_orders])
    assert_plan(planner.plan("refund Ann's last order"), steps=[step("refund", amount="9.10")])


def converse(model):
    shop = Shop()
    manager = ConversationManager(Planner(model, [shop]))
    assert manager.converse("Ann's orders, and a seat", "s").plan.status == "PENDING"
    run = manager.execute("s", manager.converse("make it seat A1", "s").plan.id)
    assert manager.respond("s", run.run_id) == "Seat A1 is yours."
    manager.execute("s", manager.converse("tag her with the ticket", "s").plan.id)
    assert shop.effects == ["reserve A1", "tag ticket-A1"]


def run_agent(model):
    shop = Shop()
    assert Agent(model, [shop], instructions="Be brief.").run("seat A1 for Ann").output == "Done."
    assert shop.effects == ["reserve A1"]


def run_planning_agent(model):
    assert Agent(Planner(model, [Shop()])).run("What did Ann pay?").output == "16.20"


#: By the file's name: the program, the model's replies, and what the model could do.
RECORDINGS = {
    "planner": (plan, [steps(RESERVE, REFUND)], None),
    "planner-text-only": (plan, [steps(RESERVE, REFUND)], TEXT_ONLY),
    "planner-corrected": (plan, [steps(step("fly")), steps(RESERVE, REFUND)], None),
    "lookups": (plan_with_lookups, [FINDING, steps(step("refund", amount="9.10"))], None),
    "lookups-text-only": (
        plan_with_lookups,
        [{"look_up": [FIND]}, steps(step("refund", amount="9.10"))],
        TEXT_ONLY,
    ),
    "conversation": (
        converse,
        [
            steps(FIND, step("reserve")),
            steps(RESERVE, revises=True),
            "Seat A1 is yours.",
            steps(step("tag", label={"from_result": "r1.s2"})),
        ],
        None,
    ),
    "agent": (run_agent, [FINDING, calling("reserve", '{"seat": "A1"}'), "Done."], None),
    "planning-agent": (run_planning_agent, [steps(FIND), {"message": "16.20"}], None),
}
