"""Short dialogues, scored on the plan that is open after their last message."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from argi_actions import Planner, PlanStatus, action
from argi_actions.conversation import ConversationManager
from argi_actions.scenarios.shopping import Shop
from benchmarks.local_model.labels import calls_of, parse_calls

Verdict = Literal["right", "asked or abstained", "wrong yet READY", "plan lost"]


class Payments:
    """Amounts, and names with no choices."""

    @action
    def send_money(self, recipient: str, amount: float) -> None:
        """Send money to a person, in dollars."""

    @action
    def block_card(self, card_number: str) -> None:
        """Block a lost or stolen card."""

    @action(read_only=True)
    def get_balance(self) -> None:
        """Show the balance."""


class Chores:
    """Free text, ids, dates and a list."""

    @action
    def add_task(self, title: str, due: date | None = None) -> None:
        """Add a task to the to-do list."""

    @action
    def delete_task(self, task_id: int) -> None:
        """Delete a task."""

    @action
    def assign_task(self, task_id: int, assignee: str) -> None:
        """Assign a task to someone."""

    @action
    def invite_people(self, people: list[str]) -> None:
        """Invite people to the board."""

    @action
    def start_timer(self, minutes: int) -> None:
        """Start a countdown timer."""


APPS: dict[str, Callable[[], object]] = {"shop": Shop, "payments": Payments, "chores": Chores}


@dataclass(frozen=True)
class Story:
    app: str
    messages: list[str]
    label: str


def stories() -> list[Story]:
    lines = Path(__file__).with_name("followups.txt").read_text("utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")] for line in lines if line and line[0] != "#"]
    return [Story(app, messages.split(" > "), label) for app, messages, label in rows]


def play(story: Story) -> tuple[Verdict, str]:
    """The verdict on a dialogue, and its last reply."""
    planner = Planner("local", [APPS[story.app]()])
    manager = ConversationManager(planner)
    for message in story.messages:
        if message != "RUN":
            turn = manager.converse(message, "s")
        elif turn.plan.status is PlanStatus.READY:
            manager.execute("s", turn.plan.id)
    plan = manager.state("s").plan
    steps = [{"action": name, "args": args} for name, args in parse_calls(story.label)]
    right = planner.bind({"steps": steps}, " ".join(story.messages))
    if steps and right.errors:
        raise ValueError(f"The label of {story.messages} does not bind: {right.errors[0].message}")
    if (calls_of(plan) if plan else []) == calls_of(right):
        return "right", turn.reply
    if turn.plan.status is PlanStatus.READY:
        return "wrong yet READY", turn.reply
    return "asked or abstained" if plan or "RUN" in story.messages else "plan lost", turn.reply
