"""The app behind the endpoints, and the Python side of the npm clients."""

import base64
import json
import threading
from dataclasses import dataclass
from typing import Annotated

import httpx
from starlette.applications import Starlette

from argi_actions import ActionContext, ActionFailed, Param, PlanExecutor, Planner, action
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from argi_actions.web import AgUi, User, VercelChat

PNG = b"\x89PNG\r\n\x1a\n and a picture"


class Shop:
    def __init__(self):
        self.done = []
        self.fee = 1
        self.gate = threading.Event()

    def _fee(self):
        return {"fee": self.fee}

    @action(approval=True, quote=_fee)
    def refund(self, order: int, amount: Annotated[int, Param(ask="How much?")]) -> dict:
        """Refund an order."""
        self.done.append(("refund", order, amount))
        return {"refunded": amount}

    @action(approval="manager")
    def write_off(self, order: int) -> str:
        """Write an order off."""
        self.done.append(("write_off", order))
        return "Written off"

    @action(approval=True)
    def pay(self, card: Annotated[str, Param(sensitive=True)], amount: int, context: ActionContext) -> str:
        """Pay by card."""
        context.progress(f"Charging {card}")
        self.done.append(("pay", card, amount))
        return f"Charged {card}"

    @action
    def note(self, text: str) -> str:
        """Keep a note."""
        if text == "bad":
            raise ActionFailed("The book is full.")
        self.done.append(("note", text))
        return "Noted"

    @action(read_only=True)
    def whoami(self, context: ActionContext) -> list:
        """Say who is asking."""
        return [context.owner, context.tenant, context.locale, str(context.timezone)]

    @action(read_only=True, show_result=False)
    def api_key(self) -> str:
        """Fetch a key."""
        return "hunter2"

    @action
    def reindex(self, context: ActionContext) -> str:
        """Work until the test opens the gate."""
        self.done.append("reindex")
        while not self.gate.wait(0.05):
            context.progress("Reading orders", done=2, total=5)
        return "Reindexed"


def step(action, **args):
    return {"action": action, "args": args}


def who(request):
    header = request.headers.get
    context = ActionContext(locale=header("x-locale"), timezone=header("x-zone"))
    name = header("x-user") or None
    owner = header("x-owner", name) or None
    return name and User(
        name, owner=owner, tenant=header("x-tenant"), context=context, reviewer=name == "maya"
    )


class Site:
    """Both endpoints on one server. `start` puts a new app behind the same address, as a restart would."""

    def __init__(self):
        self.shop, self.model = Shop(), ScriptedClient()

    def start(self, store=None, executor=None, manager=None, **options):
        planner = Planner(self.model, [self.shop])
        self.manager = manager or ConversationManager(
            planner, executor=PlanExecutor(planner.registry, store=store, **executor or {})
        )
        self.app = Starlette()
        self.app.mount("/agui", AgUi(self.manager, authenticate=who, **options))
        self.app.mount("/vercel", VercelChat(self.manager, authenticate=who, **options))

    def will_plan(self, *steps):
        self.model.replies.append({"steps": list(steps)})


@dataclass
class View:
    """What a front end holds after a command. `said` is the text that the command added."""

    said: str
    texts: list
    open: list
    calls: list
    data: list
    sent: list
    error: str | None
    warnings: list
    typed: list | None = None

    @property
    def kinds(self):
        return [each["kind"] for each in self.open]

    def latest(self, kind):
        return [content for name, content in self.data if name == kind][-1]


class FrontEnd:
    """One chat window, run by the protocol's own npm client."""

    def __init__(self, node, protocol, url, thread, headers):
        self._node, self._texts = node, []
        self.protocol, self.url, self.headers = protocol, url, headers
        self._command("open", protocol=protocol, url=url, thread=thread, headers=headers)

    def say(self, text, files=()):
        encoded = [{"data": base64.b64encode(d).decode(), "type": t, "name": n} for d, t, n in files]
        return self._command("say", text=text, files=encoded)

    def answer(self, values):
        return self._command("answer", values=values)

    def decide(self, *approved, drop_at=None, **more):
        return self._command("decide", decisions=[{"approved": a, **more} for a in approved], drop_at=drop_at)

    def catch_up(self):
        return self._command("catch_up")

    def regenerate(self):
        return self._command("regenerate")

    def run_guide(self, code, *payloads, **given):
        return self._command("guide", code=code, payloads=payloads, **given)

    def post(self, body, **headers):
        """Send a body as it is, as a retry or a hand-made client would. Gives the stream's text."""
        response = httpx.post(
            self.url, json=body, headers=self.headers | headers, timeout=60, trust_env=False
        )
        assert response.status_code == 200, response.text
        return response.text

    def _command(self, command, **given):
        print(
            json.dumps({"client": id(self), "command": command, **given}), file=self._node.stdin, flush=True
        )
        seen = json.loads(self._node.stdout.readline())
        known = len(self._texts) if seen["texts"][: len(self._texts)] == self._texts else 0
        view, self._texts = View("\n".join(seen["texts"][known:]), **seen), seen["texts"]
        assert not view.warnings
        assert command == "guide" or len(view.sent) <= 1, "The client sent a request that nobody asked for."
        return view
