"""The code blocks of the README and the manual."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
END_OF_BLOCK = "\x1e"
_BLOCK = re.compile(
    r"(?:^<!-- tested in (?P<test>\S+) -->\n+)?"
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n*^```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


class Example(NamedTuple):
    code: str
    output: str | None
    tested_in: str | None


def examples(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return [Example(found["code"], found["output"], found["test"]) for found in _BLOCK.finditer(text)]


def blocks(page):
    return [example.code for example in examples(page)]


def matches(expected, printed):
    def tidy(text):
        return "\n".join(line.rstrip() for line in text.strip().splitlines())

    return re.fullmatch(".*".join(map(re.escape, tidy(expected).split("..."))), tidy(printed), re.DOTALL)


def check_examples(examples, folder):
    """Run a page's examples as one script, and compare what each prints."""
    script = folder / "example.py"
    script.write_text("".join(f"{e.code}\nprint(end={END_OF_BLOCK!r})\n" for e in examples), "utf-8")
    done = subprocess.run(
        [sys.executable, "-X", "utf8", script], cwd=folder, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    for example, printed in zip(examples, done.stdout.split(END_OF_BLOCK), strict=False):
        assert example.output is None or matches(example.output, printed), printed
