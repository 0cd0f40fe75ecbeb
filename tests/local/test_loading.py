"""Getting the encoder: a download, a folder, or a message. A process loads it once, so each case has its own."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from argi_actions import Planner, UsageError
from tests.local.development.everyday import Stall

REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
PROGRAM = '''
from argi_actions import Planner, UsageError

def greet(name: str):
    """Say hello to someone."""

try:
    print(Planner("local", [greet]).plan("greet Ann").steps[0].args["name"])
except UsageError as error:
    print(error)
'''


@pytest.fixture
def folder(local):
    """Where this machine's copy is."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", FILES[0], revision=REVISION)
    return Path(os.environ.get("ARGI_LOCAL_MODEL") or Path(cached).parent)


@pytest.fixture
def hub(folder):
    """A stand-in for huggingface.co, on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = next((name for name in FILES if self.path.endswith(f"/{REVISION}/{name}")), None)
            content = (folder / name).read_bytes() if name else b""
            self.send_response(200 if name else 404)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run(home, **variables):
    """The program's output on a machine whose model cache is `home`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "ARGI_"))}
    env = kept | {"HF_HOME": str(home), "NO_PROXY": "127.0.0.1"} | variables
    return subprocess.run(
        [sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True, check=True
    )


def test_it_downloads_once_and_says_so(hub, tmp_path):
    first = run(tmp_path, HF_ENDPOINT=hub, TQDM_POSITION="-1")  # Shows the bar without a terminal.
    assert first.stdout == "Ann\n"
    assert "Downloading the embedded model" in first.stderr
    assert "100%" in first.stderr
    again = run(tmp_path, HF_HUB_OFFLINE="1")
    assert (again.stdout, "Downloading" in again.stderr) == ("Ann\n", False)


def test_offline_with_no_copy_says_what_to_do(tmp_path):
    said = run(tmp_path, HF_HUB_OFFLINE="1").stdout
    assert "hf download Xenova/all-MiniLM-L6-v2" in said
    assert "ARGI_LOCAL_MODEL" in said


def test_a_folder_in_the_environment_needs_no_network(folder, tmp_path):
    assert run(tmp_path, HF_HUB_OFFLINE="1", ARGI_LOCAL_MODEL=str(folder)).stdout == "Ann\n"


def test_a_folder_in_the_model_string(folder):
    assert Planner(f"local:{folder}", [Stall()]).plan("check out").steps[0].action == "checkout"


def test_an_empty_folder_names_the_command_that_fills_it(tmp_path):
    with pytest.raises(UsageError, match=r"hf download .* --local-dir"):
        Planner(f"local:{tmp_path}", [Stall()])


def test_damaged_files_are_reported(tmp_path):
    for name in FILES:
        (tmp_path / Path(name).name).write_text("cut off")
    with pytest.raises(UsageError, match="fetch them again"):
        Planner(f"local:{tmp_path}", [Stall()])
