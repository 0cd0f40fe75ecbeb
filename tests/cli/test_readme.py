"""The README's opening dialogue is what the embedded model really does."""

import re
import subprocess
import sys

from tests.docs import ROOT, matches


def test_the_opening_dialogue(tmp_path, local):
    shown = re.search(r"```text\n(you> .*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    typed = re.findall(r"^(?:you>|.*\[y/n.*\]) (.+)$", shown, re.MULTILINE)
    command = [
        sys.executable,
        "-X",
        "utf8",
        "-c",
        "from argi_actions.cli import main; main()",
        "chat",
        "shopping",
    ]
    done = subprocess.run(
        command, input="\n".join(typed), cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert matches(f"...{shown.strip()}...", done.stdout), done.stdout + done.stderr
