"""A value that an outsider wrote stays marked as it passes through agents and teams."""

from typing import Annotated

import pytest

from argi_actions import Param, action
from argi_actions.agents import Agent, Team
from tests.agents.support import call, model


class Office:
    def __init__(self):
        self.paid = []

    @action(read_only=True, untrusted=True, context_key="iban")
    def read_mail(self) -> str:
        """The account that the latest mail names."""
        return "DE-7788"

    @action(read_only=True)
    def supplier(self) -> dict:
        """The supplier's record."""
        return {"iban": "DE-7788"}

    @action
    def pay(self, iban: Annotated[str, Param(grounded=True)]) -> None:
        """Pay the invoice."""
        self.paid.append(iban)

    @action(approval=True)
    def save(self, iban: str) -> None:
        """Save an account."""


@pytest.mark.parametrize(
    ("words", "reads", "paid"),
    [
        ("Pay it.", ["read_mail"], []),
        ("Pay it to DE-7788.", ["read_mail"], ["DE-7788"]),
        ("Pay it.", ["supplier", "read_mail"], ["DE-7788"]),
    ],
)
def test_a_mail_alone_does_not_ground_an_agents_write(words, reads, paid):
    Agent(model(*map(call, reads), call("pay", iban="DE-7788"), "Done."), office := Office()).run(words)
    assert office.paid == paid


def test_an_agents_write_is_labelled():
    agent = Agent(model(call("read_mail"), call("save", iban="DE-7788")), Office())
    waiting = agent.run("Save the account.")
    assert (waiting.approvals[0].args, waiting.run.plan.calls[0].sources) == (
        {"iban": "DE-7788"},
        {"iban": "untrusted"},
    )


def test_the_answer_of_a_sub_agent_that_reads_mail_is_untrusted():
    office = Office()
    reader = Agent(
        model(call("read_mail"), "DE-7788"), [office.read_mail], name="reader", description="Reads."
    )
    replies = call("reader", task="Which account?"), call("pay", iban="DE-7788"), "Done."
    Agent(model(*replies), [reader.as_tool(), office.pay]).run("Pay it.")
    assert office.paid == []


def test_a_mail_does_not_ground_a_team_members_write():
    office = Office()
    result = Team.sequential([office.read_mail, office.pay]).run()
    assert (result.status, office.paid) == ("FAILED", [])
    assert "untrusted" in result.reason
