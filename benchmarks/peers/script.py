"""What the scripted model says, over HTTP and in process: the same calls, one by one or as a plan."""

import asyncio
import json
import re
import uuid
from contextvars import ContextVar
from typing import Any, NamedTuple

ORDER = "Find the product pears, add 6 to a basket and check out."
THIRD_INVALID = "Add 1 apple, 2 plums and some figs."
ADD_THEN_CHARGE = "Add 1 melon, then charge 500."
TRUE_FOR_INT = "Add figs, yes."
CHARGE = "Charge 500."
CRASH = "Add 1 apple, 2 plums and 3 lemons."
ONE_TURN, OTHER_TURN = "Add 4 melons.", "Add 5 melons."
RECALL = "What did I ask for?"
ANSWER = "That is done."

#: Seconds that an in-process model waits, so that conversations overlap.
fake_delay = ContextVar("fake_delay", default=0.0)


class Call(NamedTuple):
    name: str
    args: dict[str, Any]

    def new_id(self) -> str:
        return f"call_{uuid.uuid4().hex[:24]}"


def _adds(**quantities: object) -> list[Call]:
    return [Call("add", {"product": product, "quantity": n}) for product, n in quantities.items()]


def _order(sku: object, basket_id: object) -> list[Call]:
    return [
        Call("find_product", {"name": "pears"}),
        Call("add_item", {"sku": sku, "quantity": 6}),
        Call("checkout", {"basket_id": basket_id}),
    ]


CALLS = {
    ORDER: _order({"from_step": "s1", "path": "sku"}, {"from_step": "s2", "path": "basket_id"}),
    THIRD_INVALID: _adds(apple=1, plums=2, figs="plenty"),
    ADD_THEN_CHARGE: [*_adds(melon=1), Call("charge", {"amount": 500})],
    TRUE_FOR_INT: _adds(figs=True),
    CHARGE: [Call("charge", {"amount": 500})],
    CRASH: _adds(apple=1, plums=2, lemons=3),
    ONE_TURN: _adds(melons=4),
    OTHER_TURN: _adds(melons=5),
    RECALL: [],
}


def next_calls(latest: str) -> list[Call]:
    """A tool loop's next reply, given the request or the last tool result. With no calls, it is `ANSWER`."""
    if latest == ORDER:
        return CALLS[ORDER][:1]
    if found := re.search(r"(sku|basket)-\d+", latest):
        return [_order(found[0], found[0])[1 if found[1] == "sku" else 2]]
    return CALLS.get(latest, [])


def plan(request: str) -> str:
    """All the calls as one document."""
    steps = [
        {"id": f"s{number}", "action": call.name, "args": call.args}
        for number, call in enumerate(CALLS[request], 1)
    ]
    return json.dumps({"message": "I will do that.", "steps": steps})


def request_in(text: str) -> str | None:
    """The scripted request that stands last in a text."""
    last = max(CALLS, key=text.rfind)
    return last if last in text else None


async def think() -> None:
    if seconds := fake_delay.get():
        await asyncio.sleep(seconds)
