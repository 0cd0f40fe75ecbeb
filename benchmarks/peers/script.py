"""What the scripted model says, over HTTP and in process: the same calls, one by one, as a plan or as code."""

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


def steps(request: str) -> list[dict[str, Any]]:
    """All the calls as the steps of one plan."""
    return [
        {"id": f"s{number}", "action": call.name, "args": call.args}
        for number, call in enumerate(CALLS[request], 1)
    ]


def plan(request: str) -> str:
    return json.dumps({"message": "I will do that.", "steps": steps(request)})


_ORDER_CODE = """product = await find_product(name="pears")
basket = await add_item(sku=product["sku"], quantity=6)
await checkout(basket_id=basket["basket_id"])"""


def run_code(request: str, final: bool) -> list[Call]:
    """All the calls as one snippet for code mode, in order. With `final`, the snippet also gives the answer."""
    lines = [_ORDER_CODE] if request == ORDER else [_awaited(call) for call in CALLS[request]]
    ending = [f"final_result(response={ANSWER!r})"] if final else []
    return [Call("run_code", {"code": "\n".join([*lines, *ending])})] if lines else []


def _awaited(call: Call) -> str:
    return f"await {call.name}({', '.join(f'{name}={value!r}' for name, value in call.args.items())})"


async def think() -> None:
    if seconds := fake_delay.get():
        await asyncio.sleep(seconds)
