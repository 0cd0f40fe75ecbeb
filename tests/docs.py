"""The code blocks of the README and the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
END_OF_BLOCK = "\x1e"
_BLOCK = re.compile(
    r"(?:(?:^<!-- tested in (?P<test>\S+) -->\n+)?^```python|(?P<shell>^<!-- run -->\n+^```sh))\n"
    r"(?P<code>.*?)^```\n"
    r"(?:\n*^```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
_FILE_NAME = re.compile(r"# (\w+\.py)\n")


class Example(NamedTuple):
    code: str
    output: str | None
    tested_in: str | None
    is_shell: bool = False


def examples(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return [
        Example(found["code"], found["output"], found["test"], bool(found["shell"]))
        for found in _BLOCK.finditer(text)
    ]


def blocks(page):
    return [example.code for example in examples(page) if not example.is_shell]


def matches(expected, printed):
    def tidy(text):
        return "\n".join(line.rstrip() for line in text.strip().splitlines())

    return re.fullmatch(".*".join(map(re.escape, tidy(expected).split("..."))), tidy(printed), re.DOTALL)


def as_python(example):
    if not example.is_shell:
        return example.code
    command = ["sh", "-ec", example.code]
    return f"import subprocess\nprint(subprocess.check_output({command!r}, input='', encoding='utf-8'))"


def check_examples(examples, folder):
    """Run a page's examples as one script, and compare what each prints.

    A block whose first line is a comment such as `# shop.py` is also saved under that name.
    """
    for example in examples:
        if named := _FILE_NAME.match(example.code):
            (folder / named[1]).write_text(example.code, "utf-8")
    script = folder / "example.py"
    script.write_text("".join(f"{as_python(e)}\nprint(end={END_OF_BLOCK!r})\n" for e in examples), "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-X", "utf8", script],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    for example, printed in zip(examples, done.stdout.split(END_OF_BLOCK), strict=False):
        assert example.output is None or matches(example.output, printed), printed
