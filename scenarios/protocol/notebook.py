"""A draft as an executed Jupyter notebook.

The notebook holds its own data, so it runs wherever it is copied. Its code comes from the files in sections/.
What a user wrote is either fenced in a Markdown cell, or is a literal in the cell of data.
"""

import pprint
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from argi_actions._text import printable
from argi_actions.errors import needs_extra
from argi_actions.scenarios.protocol.library import SECTIONS, SETUP

with needs_extra("protocol"):
    import ipykernel  # noqa: F401
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient

_v4: Any = nbformat.v4  # It has no annotations.


class Draft(BaseModel):
    """A notebook in the making. It passes from step to step in the context, so it survives a restart."""

    protocol: str
    bundle: str
    measurement: str
    parts: list[tuple[Literal["section", "note"], str]] = []

    @property
    def sections(self) -> list[str]:
        return [name for kind, name in self.parts if kind == "section"]


def executed(draft: Draft, data: dict[str, Any]) -> str:
    """The text of the notebook, with its outputs."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = _v4.new_notebook(cells=list(_cells(draft, data)), metadata={"kernelspec": kernel})
    with tempfile.TemporaryDirectory() as scratch:
        # With no folder to search, the kernel is this interpreter's, and not one that the user has installed.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        quiet = [f"--ipython-dir={scratch}", "--log-level=ERROR"]
        client = NotebookClient(notebook, km=manager, timeout=120, record_timing=False, extra_arguments=quiet)
        client.execute(cwd=scratch, cleanup_kc=True)
    nbformat.validate(notebook)
    return str(_v4.writes(notebook))


def _cells(draft: Draft, data: dict[str, Any]) -> Iterator[Any]:
    about = f"Protocol:    {draft.protocol}\nBundle:      {draft.bundle}\nMeasurement: {draft.measurement}"
    yield _v4.new_markdown_cell(f"# Analysis record\n\n{_fenced(about)}")
    heading, setup = _section(SETUP)
    literal = pprint.pformat(data, compact=True, width=100, sort_dicts=False)
    yield from (heading, _v4.new_code_cell(f"data = {literal}"), setup)
    for kind, content in draft.parts:
        if kind == "section":
            yield from _section(SECTIONS[content])
        else:
            yield _v4.new_markdown_cell(f"**Note**\n\n{_fenced(content)}")


def _section(path: Path) -> Iterator[Any]:
    prose, code = path.read_text(encoding="utf-8").split("```python")
    yield _v4.new_markdown_cell(prose.strip())
    yield _v4.new_code_cell(code.strip().removesuffix("```").strip())


def _fenced(text: str) -> str:
    """Escaping would not stop MathJax. In a fence that the text cannot close, nothing is markup."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return "\n".join([f"{fence}text", *map(printable, text.splitlines()), fence])
