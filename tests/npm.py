"""The npm packages of tests/package.json, installed on first use into a folder that git ignores."""

import hashlib
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.services import missing

MANIFEST = Path(__file__).with_name("package.json")
CACHE = MANIFEST.parent.parent / ".npm_cache"


def node_modules():
    """The folder of the installed packages. A change to the manifest makes a new one."""
    folder = CACHE / hashlib.sha256(MANIFEST.read_bytes()).hexdigest()[:12]
    if not folder.exists():
        _install(folder)
    return folder / "node_modules"


def _install(folder):
    if not (npm := shutil.which("npm")):
        missing("npm")
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        (fresh := Path(scratch, "fresh")).mkdir()
        shutil.copy(MANIFEST, fresh)
        options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--include=dev"]
        done = subprocess.run([npm, "install", *options], cwd=fresh, capture_output=True, text=True)
        if done.returncode:
            missing(f"the packages of tests/package.json. npm said: {done.stderr[-500:]}")
        with suppress(OSError):  # Another test process got there first.
            fresh.rename(folder)
