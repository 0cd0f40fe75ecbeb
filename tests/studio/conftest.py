import shutil
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.routing import Mount

from argi_actions import ActionContext
from argi_actions.conversation import App
from argi_actions.studio import Studio, User
from argi_actions.testing import ScriptedClient
from tests.services import missing, serving
from tests.studio.desk import Desk

USERS = {
    "ann": User("ann", owner="ann", context={"badge": "ann's"}, developer=True),
    "bob": User("bob", owner="bob"),
    "boss": User("boss", owner="boss", context={"badge": "the boss's"}, reviewer=True),
    "ann-of-acme": User("ann", owner="ann", tenant="acme"),
    "boss-of-acme": User("boss", owner="boss", tenant="acme", reviewer=True),
    "boss-of-globex": User("boss", owner="boss", tenant="globex", reviewer=True),
    "ann-in-full": User("Ann Smith", owner="ann"),
    "guest": User("guest", owner=None),
}
PATIENCE = 60
# A button ignores a press for its first half second. On this clock, that time is over as soon as the page looks.
HURRIED_CLOCK = """
    let time = 0;
    performance.now = () => (time += 1000);
    Object.defineProperty(Event.prototype, "timeStamp", { get: () => performance.now() });
"""


class Host:
    """One real server for all the tests. Each mounts its own studios in it."""

    def __init__(self):
        self.app, self.url = Starlette(), None

    async def __call__(self, scope, receive, send):
        async def send_cached(message):
            if message["type"] == "http.response.start" and "/static/" in scope["path"]:
                MutableHeaders(scope=message)["cache-control"] = "max-age=3600"
            await send(message)

        await self.app(scope, receive, send_cached)

    def mount(self, studio, stack):
        routes = self.app.routes
        routes.append(mount := Mount(f"/studio{len(routes) or ''}", studio))
        stack.callback(routes.remove, mount)
        return self.url + mount.path


class Site:
    """A studio for the desk, mounted in another app, whose users say who they are in a cookie."""

    def __init__(
        self, host, stack, replies, *, store=None, actions=(), make_executor=None, studio=None, **app_options
    ):
        self.desk, self.model, self._stack = Desk(), ScriptedClient(replies), stack
        self.app = App([self.desk, *actions], **app_options)
        self.manager = self.app.manager(
            self.model, store, executor=make_executor and make_executor(self.app.actions)
        )
        self.executor = self.manager.executor
        own = Studio(self.manager, authenticate=lambda r: USERS.get(r.cookies.get("user")), **studio or {})
        self.url = host.mount(own, stack)
        stack.callback(own.end_streams)
        stack.callback(self.desk.gate.set)
        self.ann = self.client("ann")

    def client(self, user):
        # The server is plain HTTP, and loading the certificates takes longer than most tests.
        options = {"cookies": {"user": user}, "timeout": PATIENCE, "trust_env": False, "verify": False}
        return self._stack.enter_context(httpx.Client(base_url=f"{self.url}/api/", **options))

    def start(self, *steps, owner="ann", **options):
        """A run that no conversation began."""
        plan = self.manager.planner.bind({"steps": list(steps)})
        return self.executor.execute(plan, context=ActionContext(owner=owner), **options)

    def say(self, text="do it", client=None):
        return (client or self.ann).post("sessions/c1/messages", json={"text": text}).json()["plan"]

    def run(self, text="do it", client=None):
        body = {"plan_id": self.say(text, client)["id"]}
        return (client or self.ann).post("sessions/c1/execute", json=body).json()


@pytest.fixture(scope="package")
def host():
    host = Host()
    with serving(lambda _: host, log_level="critical", ws="none", timeout_graceful_shutdown=0.1) as url:
        host.url = url.removesuffix("/")
        yield host


@pytest.fixture
def site(host):
    with ExitStack() as stack:
        yield lambda *replies, **options: Site(host, stack, list(replies), **options)


@pytest.fixture(scope="package")
def browser():
    """One window, which keeps the page's files cached. It ends with this folder's tests.

    It cannot last longer, as Playwright holds an event loop that async tests cannot share.
    """
    if not (program := shutil.which("chromium")):
        missing("Debian's chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        # Without a graphics card, Chromium would emulate one, and drawing each frame would be slow.
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield chromium.new_context(viewport={"width": 1360, "height": 850}, reduced_motion="reduce")


@pytest.fixture
def clock():
    """A script that sets the page's clock. A test of the half second itself gives an empty one."""
    return HURRIED_CLOCK


@pytest.fixture
def page(browser, clock):
    """A test fails if its page logs anything that it does not take out of `page.logged`."""
    browser.clear_cookies()
    with browser.new_page() as page:
        page.add_init_script(clock)
        page.set_default_timeout(PATIENCE * 1000)
        page.logged = []
        page.on("console", lambda message: page.logged.append(message.text))
        page.on("pageerror", lambda error: page.logged.append(error.stack))
        yield page
        assert page.logged == []


@pytest.fixture
def visit(page):
    def visit(site, place="", user="ann"):
        page.context.add_cookies([{"name": "user", "value": user, "url": site.url}])
        page.goto(f"{site.url}/{place}")

    yield visit
    page.evaluate("localStorage.clear()")
    page.goto("about:blank")
