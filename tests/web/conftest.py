import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.local.conftest import local  # noqa: F401
from tests.npm import node_modules
from tests.services import missing, serving
from tests.web.shop import FrontEnd, Site


@pytest.fixture(scope="session")
def node():
    program = shutil.which("node") or missing("node")
    command = [program, Path(__file__).with_name("clients.mjs"), node_modules()]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        yield process
        process.kill()


@pytest.fixture(scope="session")
def web_server():
    server = SimpleNamespace(site=None)

    async def app(scope, receive, send):
        await server.site.app(scope, receive, send)

    with serving(lambda _: app, lifespan="off") as server.url:
        yield server


@pytest.fixture
def site(web_server):
    web_server.site = site = Site()
    site.start()
    yield site
    site.shop.gate.set()


@pytest.fixture(params=["agui", "vercel"])
def protocol(request):
    return request.param


@pytest.fixture
def window(node, web_server, site, protocol):
    def open_window(user="ann", thread="t1", path=f"{protocol}/", **headers):
        headers = {f"x-{name}": value for name, value in {"user": user, **headers}.items()}
        return FrontEnd(node, protocol, web_server.url + path, thread, headers)

    return open_window


@pytest.fixture
def chat(window):
    return window()
