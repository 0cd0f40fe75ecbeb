"""Three requests to the outfitter, and the shortest replies with which a model could meet each on each side.

No reply uses an id that its request does not hold: the server checks that.
"""

from dataclasses import dataclass

from benchmarks.peers import outfitter
from benchmarks.peers.outfitter import EMAIL
from benchmarks.peers.script import Call


@dataclass(frozen=True)
class Errand:
    """`batches` are a tool loop's replies, `program` is ours, and `snippets` are code mode's.

    The last snippet leaves its answer in `told`.
    """

    request: str
    changes: list[tuple[str, ...]]
    batches: list[list[Call]]
    program: str
    snippets: list[str]

    def verify(self) -> None:
        """The shop has had exactly these changes. It is then as new."""
        made = sorted(outfitter.changes)
        outfitter.changes.clear()
        if made != self.changes:
            raise AssertionError(f"{self.request!r} made the changes {made}, and not {self.changes}.")


_FIND = [Call("find_customer", {"email": EMAIL})]
_READ_ORDERS = [Call("get_order", {"order_id": f"W{number}000"}) for number in range(1, 7)]
_PROGRAM = f"""customer = find_customer(email="{EMAIL}")
orders = [get_order(order_id=x) for x in customer.order_ids]
"""
_SNIPPET = f"""import asyncio
customer = await find_customer(email="{EMAIL}")
orders = await asyncio.gather(*[get_order(order_id=x) for x in customer["order_ids"]])
"""

_EXCHANGE = Errand(
    f"I am {EMAIL}. The jacket that I got is too small. Swap it for the cheapest green one in L that you have, "
    "and use my gift card for the difference.",
    [("exchange", "W2000", "I2000", "V1108", "M7002")],
    [
        _FIND,
        _READ_ORDERS,
        [Call("get_product", {"product_id": "P1100"})],
        [
            Call(
                "exchange_item",
                {
                    "order_id": "W2000",
                    "item_id": "I2000",
                    "variant_id": "V1108",
                    "payment_method_id": "M7002",
                },
            )
        ],
    ],
    _PROGRAM
    + """got = [o for o in orders if o.status == "delivered"]
order = one([o for o in got if any("jacket" in i.name.lower() for i in o.items)])
item = one([i for i in order.items if "jacket" in i.name.lower()])
variants = get_product(product_id=item.product_id).variants
fit = [v for v in variants if v.in_stock and v.size == "L" and "green" in v.colour.lower()]
new = min(fit, key=lambda v: v.price)
card = one([m for m in customer.payment_methods if m.kind == "gift card"])
exchange_item(order_id=order.id, item_id=item.id, variant_id=new.id, payment_method_id=card.id)
say(f"The {new.colour} jacket costs {new.price - item.price} more.")""",
    [
        _SNIPPET
        + """got = [(o, i) for o in orders if o["status"] == "delivered" for i in o["items"]]
[(order, item)] = [(o, i) for o, i in got if "jacket" in i["name"].lower()]
variants = (await get_product(product_id=item["product_id"]))["variants"]
fit = [v for v in variants if v["in_stock"] and v["size"] == "L" and "green" in v["colour"].lower()]
new = min(fit, key=lambda v: v["price"])
[card] = [m for m in customer["payment_methods"] if m["kind"] == "gift card"]
done = await exchange_item(order_id=order["id"], item_id=item["id"], variant_id=new["id"], payment_method_id=card["id"])
told = f"The {new['colour']} jacket costs {-done['refund']} more.\""""
    ],
)

_CANCEL = Errand(
    f"I am {EMAIL}. I have left my job in Leeds. Cancel whatever has not been sent there yet: I no longer need it.",
    [("cancel", order, "no longer needed") for order in ("W4000", "W6000")],
    [
        _FIND,
        _READ_ORDERS,
        [Call("cancel_order", {"order_id": x, "reason": "no longer needed"}) for x in ("W4000", "W6000")],
    ],
    _PROGRAM
    + """unwanted = [o for o in orders if o.status == "pending" and "leeds" in o.address.lower()]
for order in unwanted:
    cancel_order(order_id=order.id, reason="no longer needed")
say(f"{len(unwanted)} orders will be cancelled.")""",
    [
        _SNIPPET
        + """unwanted = [o for o in orders if o["status"] == "pending" and "leeds" in o["address"].lower()]
for order in unwanted:
    await cancel_order(order_id=order["id"], reason="no longer needed")
told = f"{len(unwanted)} orders were cancelled.\""""
    ],
)

#: No filter can find this item, so a model must read the list.
PICKED = "Vacuum flask"
_RETURN = Errand(
    f"I am {EMAIL}. The thing that I bought to keep my tea hot on walks leaks. I want to send it back.",
    [("return", "W1000", "I1000", "M7001")],
    [
        _FIND,
        _READ_ORDERS,
        [Call("return_item", {"order_id": "W1000", "item_id": "I1000", "payment_method_id": "M7001"})],
    ],
    _PROGRAM
    + """item = pick([i for o in orders if o.status == "delivered" for i in o.items], "keeps tea hot on walks")
order = one([o for o in orders if any(i.id == item.id for i in o.items)])
return_item(order_id=order.id, item_id=item.id, payment_method_id=order.payment_method_id)
say(f"You will get {item.price} back for the {item.name}.")""",
    [
        _SNIPPET
        + """got = [o for o in orders if o["status"] == "delivered"]
[(o["id"], o["payment_method_id"], i["id"], i["name"]) for o in got for i in o["items"]]""",
        """done = await return_item(order_id="W1000", item_id="I1000", payment_method_id="M7001")
told = f"You will get {done['refund']} back for the flask.\"""",
    ],
)

ERRANDS = {errand.request: errand for errand in (_EXCHANGE, _CANCEL, _RETURN)}
