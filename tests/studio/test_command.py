"""`argi studio shopping`, as a process, on the embedded model."""

import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from argi_actions import UsageError
from argi_actions.chat import open_model
from argi_actions.cli import main
from argi_actions.scenarios.shopping import Shop
from tests.services import missing
from tests.studio.using import button, expect_status, go_to, node, say

MARKUP = "<img src=x onerror=alert(1)><b>jam</b>"


@contextmanager
def studio(folder, *arguments):
    command = [sys.executable, "-m", "argi_actions.cli", "studio", *arguments, "--port", "0"]
    settings = {name: value for name, value in os.environ.items() if not name.startswith("ARGI_")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=settings, **pipes) as process:
        try:
            found = re.search(r"(http://127\.0\.0\.1:\d+)/\?token=(\S+)", process.stdout.readline())
            assert found, process.stderr.read()
            yield SimpleNamespace(link=found[0], url=found[1], token=found[2], process=process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    try:
        open_model("local")
    except UsageError as error:
        missing(str(error))
    folder = tmp_path_factory.mktemp("shop")
    Shop(str(folder / "shop.db")).list_products()
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        database.execute("UPDATE shop_products SET name = ? WHERE name = 'grapes'", [MARKUP])
    with studio(folder, "shopping", "--store", "sqlite:///shop.db") as running:
        yield running


def get(shop, path, **headers):
    return httpx.get(f"{shop.url}{path}", headers=headers, trust_env=False, timeout=60)


def test_from_request_through_form_and_approval_to_result(shop, page):
    page.goto(shop.link)
    assert shop.token not in page.url
    say(page, "add 3 pears and some milk, then check out")
    expect_status(page, "Needs an answer")
    page.get_by_label("How many?").fill("2")
    button(page, "Continue").click()
    expect_status(page, "Ready")

    button(page, "Edit s1").click()
    node(page, "s1").get_by_label("product").select_option(label=MARKUP)
    button(page, "Save").click()
    expect(node(page, "s1").locator(".row").first).to_contain_text(MARKUP)
    button(page, "Run").click()
    expect_status(page, "Awaiting approval")

    page.reload()
    expect_status(page, "Awaiting approval")
    expect(node(page, "s3").get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    button(page, "Approve").dblclick()
    expect_status(page, "Succeeded")
    expect(node(page, "s3").locator(".result")).to_contain_text(f"3 {MARKUP}")
    expect(node(page, "s3").locator(".result")).to_contain_text("10.80")

    say(page, "show my past orders")
    button(page, "Run").click()
    expect(node(page, "s1").locator("tbody tr")).to_have_count(1)
    expect(node(page, "s1").locator("tbody tr")).to_contain_text(MARKUP)
    assert page.locator("main img, main b").count() == 0
    go_to(page, "Runs")
    expect(page.locator(".run-list > li")).to_have_count(2)


def test_it_needs_the_token(shop):
    refused = [
        get(shop, "/"),
        get(shop, "/?token=wrong"),
        get(shop, "/?token=%C3%A9"),
        get(shop, "/api/runs"),
        get(shop, f"/api/runs?token={shop.token}"),
        get(shop, "/api/runs", authorization="Bearer wrong"),
    ]
    assert {response.status_code for response in refused} == {401}
    assert get(shop, "/api/runs", authorization=f"Bearer {shop.token}").status_code == 200
    assert "HttpOnly" in get(shop, f"/?token={shop.token}").headers["set-cookie"]


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("host", "localhost:9000", 200),
        ("host", "other.example", 403),
        ("host", "localhost.other.example", 403),
        ("origin", "http://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ],
)
def test_it_checks_host_and_origin(shop, header, value, status):
    assert (
        get(shop, "/api/app", authorization=f"Bearer {shop.token}", **{header: value}).status_code == status
    )


def test_a_visitor_without_the_token_is_told_how_to_get_in(shop, page):
    page.goto(shop.url)
    expect(page.get_by_text("Open the link that argi studio printed")).to_be_visible()
    assert all("401" in line for line in page.logged)
    page.logged.clear()


def test_ctrl_c_ends_it_quietly_with_a_stream_open(shop, tmp_path):
    with studio(tmp_path, "shopping") as running:
        headers = {"authorization": f"Bearer {running.token}"}
        address = f"{running.url}/api/runs/r1/events"
        with httpx.stream("GET", address, headers=headers, trust_env=False, timeout=60) as stream:
            running.process.send_signal(signal.SIGINT)
            assert b"event: end" not in stream.read()
        assert (running.process.wait(60), running.process.stderr.read()) == (0, "")


def test_a_port_in_use_and_a_weak_token_are_explained(capsys, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        main(["studio", "shopping", "--port", str(taken.getsockname()[1])])
    assert "Give another --port" in capsys.readouterr().err
    monkeypatch.setenv("ARGI_STUDIO_TOKEN", "short")
    with pytest.raises(SystemExit, match="2"):
        main(["studio", "shopping"])
    assert "16 or more" in capsys.readouterr().err
