"""Every example in the README and the manual runs, and prints what the page says."""

import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from argi_actions import PlanExecutor, Planner, action
from tests.docs import ROOT, check_examples, examples

PAGES = [
    str(page.relative_to(ROOT))
    for pattern in ("README.md", "docs/**/*.md", "scenarios/*/README.md")
    for page in sorted(ROOT.glob(pattern))
]


def run_here(page):
    return [example for example in examples(page) if not example.tested_in]


@pytest.mark.parametrize("page", [page for page in PAGES if run_here(page)])
def test_examples_print_what_the_page_says(page, tmp_path):
    check_examples(run_here(page), tmp_path)


def test_examples_that_need_a_service_name_the_test_that_runs_them():
    named = {(page, e.tested_in) for page in PAGES for e in examples(page) if e.tested_in}
    assert [pair for pair in named if pair[0] not in (ROOT / pair[1]).read_text(encoding="utf-8")] == []


def test_the_webhook_example_receives_its_own_notice(capsys):
    @action(approval="manager")
    def refund() -> None:
        """Refund an order."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            names["receive"](self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
            self.send_response(204)
            self.end_headers()

    (example,) = [each for each in examples("docs/guides/monitor-runs.md") if each.tested_in]
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        url, secret = f"http://127.0.0.1:{server.server_port}/", "whsec_" + "A" * 32
        names = {"URL": url, "SECRET": secret, "PlanExecutor": PlanExecutor, "refund": refund}
        exec(example.code, names)
        threading.Thread(target=server.handle_request, daemon=True).start()
        names["posting"].execute(Planner(actions=[refund]).bind({"steps": [{"action": "refund"}]}))
        names["posting"].sweep()
    assert capsys.readouterr().out == "manager must approve refund\n"


def test_the_manual_stays_short():
    pages = [page for page in PAGES if page.startswith("docs/") and not page.startswith("docs/reference/")]
    words = {page: len((ROOT / page).read_text(encoding="utf-8").split()) for page in pages}
    assert sum(words.values()) <= 25_000, words


def test_every_link_to_a_page_leads_to_one():
    """This covers the README and the scenarios too, which the build of the manual does not see."""
    broken = [
        (page, link)
        for page in [*PAGES, "CHANGELOG.md"]
        for link in re.findall(r"\]\(([\w./-]+\.md)[#)]", (ROOT / page).read_text(encoding="utf-8"))
        if not ((ROOT / page).parent / link).exists()
    ]
    assert broken == []
