"""Stories of one plan on an executor."""

from argi_actions import Planner
from argi_actions.testing import ScriptedClient
from tests.promises.model import NO_VALUE
from tests.promises.stage import Request
from tests.promises.story import Story
from tests.promises.world import PICTURE, actions

#: The ways to give a write its value: how often, the arguments, and what it must then get.
VALUES = [
    (24, ({"amount": 9}, 9)),
    (5, ({"amount": {"from_step": "found", "path": "n"}}, 5)),
    (0.7, ({"amount": {"from_step": "found", "path": "nothing"}}, NO_VALUE)),
    (0.7, ({"picture": {"from_step": "found", "path": "picture"}}, PICTURE)),
]


class RunStory(Story):
    def begin(self):
        dice, steps, planned = self.dice, [{"id": "found", "action": "look"}], []
        for number in range(dice.randint(1, 3)):
            name, label = dice.choice(["write", "put", "pay", "pay", "charge", "charge"]), f"w{number}"
            (args, amount), shape = self.pick(VALUES), dice.random()
            steps.append({"id": label, "action": name, "args": {"label": label, **args}})
            if shape < 0.15:
                steps[-1]["for_each"] = [0, 1]
                steps[-1]["args"]["label"] = {"join": [f"{label}.", {"from_item": ""}]}
                planned += [(f"{label}.{item}", name, amount) for item in (0, 1)]
            else:
                planned.append((label, name, amount))
        if dice.random() < 0.03:
            steps.append({"action": "write", "args": {"label": "last", "amount": "many"}})
        else:
            for each in planned:
                self.promises.planned("task", *each)
        self.plan = Planner(ScriptedClient([]), actions(1, True)).bind({"steps": steps})
        self.log.append(f"steps: {steps[1:]}")
        self.runs[self.name] = None
        self.owner = self.owner if dice.random() < 0.8 else None
        if self.options["undo_on_failure"]:
            self.promises.undo_asked("task", by_operator=True)
        self.someone_asks()

    def execution(self):
        return Request("executor", "execute", (self.plan,), {"run_id": self.name}, self.owner)

    def requests(self):
        return [*super().requests(), (1, self.execution())]

    def requests_a_stranger_could_try(self):
        return self.runs[self.name] and [*self.requests(), (3, Request("executor", "get", (self.name,)))]
