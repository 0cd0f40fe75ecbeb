"""Where a chat's lines come from: a script, a terminal or a pipe."""

import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from rich.text import Text

from argi_actions.cli._display import Screen, text
from argi_actions.errors import UsageError


class Keyboard:
    """Gives the script's lines, and then the terminal's. Without a script it also reads a pipe."""

    def __init__(self, screen: Screen, script: Path | None) -> None:
        self._screen = screen
        self._script = deque(_lines_of(script) if script else ())
        self._at_terminal = bool(sys.stdin and sys.stdin.isatty())
        self._reads_pipe = bool(sys.stdin) and script is None
        if self._at_terminal:
            with suppress(ImportError):
                import readline  # noqa: F401  Importing it gives input() a history and the arrow keys.

    def read(self, prompt: str) -> str:
        """The next line that is not blank. Raises `EOFError` when there are no more."""
        while self._at_terminal and not self._script:
            if line := input(prompt).strip():
                return line
        while not (line := self._untyped_line().strip()):
            pass
        # Nobody typed it, so it is echoed to make the transcript whole.
        self._screen.show(Text.assemble(text(prompt, "bold cyan"), text(line, "bold")))
        return line

    def _untyped_line(self) -> str:
        if self._script:
            return self._script.popleft()
        if line := self._reads_pipe and sys.stdin.readline():
            return line.removeprefix("\ufeff")
        raise EOFError


def _lines_of(script: Path) -> list[str]:
    try:
        return [line for line in script.read_text("utf-8-sig", "replace").split("\n") if line.strip()]
    except OSError as error:
        raise UsageError(f"The script {script} cannot be read ({error.strerror}). Check --script.") from error
