"""A folder through which a model with no API answers the benchmark's prompts, in rounds.

It is shown the prompts and nothing else: no data, no reference and no score.
"""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from argi_actions.chat import ChatRequest, Message
from benchmarks.tau.recording import Recording, Reply

_PAGE_CHARS = 60_000
_HEADING = re.compile(r"^=== (\d+)[^\n]*\n?", re.MULTILINE)
_CALL = re.compile(r"^CALL (\S+) *(.*)\n?", re.MULTILINE)
_INSTRUCTIONS = """\
# How to reply

You are the language model behind an app. Each numbered conversation is separate: use nothing from one in another.
Read only this file and the files that the command names. Write each reply yourself, without running any code.

1. Run the command that you were given. It names the files to read, and the file to write.
2. A `prefix` file holds the system prompt and the tools of every conversation that names it. A `round` file holds
   each conversation's messages since your last reply.
3. Write one reply for each conversation, all in the one file:

   ```
   === 7
   The text of your reply, exactly as the app should get it.
   === 9
   CALL tool_name {"argument": "value"}
   CALL other_tool {"argument": "value"}
   ```

   Start these lines at the left margin. A `CALL` line is a tool call, with its JSON on that line. Use it only
   where the prefix lists tools.
4. Run the command again. Stop when it says that nothing waits.
"""


class Relay:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "README.md").write_text(_INSTRUCTIONS, "utf-8")
        self._folder = folder
        self._replies = folder / "replies.txt"
        self._waiting = folder / "waiting.json"

    def collect(self, recording: Recording) -> None:
        """Move the replies that were written into the recording, as they are."""
        if not self._replies.exists():
            return
        waiting = json.loads(self._waiting.read_text("utf-8")) if self._waiting.exists() else {}
        _, *parts = _HEADING.split(self._replies.read_text("utf-8"))
        tasks, bodies = parts[::2], parts[1::2]
        if not tasks or len(set(tasks)) < len(tasks) or set(tasks) - set(waiting):
            raise SystemExit(f"Nothing was taken. Give at most one '=== N' each for: {', '.join(waiting)}.")
        for task, body in zip(tasks, bodies, strict=True):
            recording.add(Reply(int(task), waiting[task], _CALL.sub("", body).strip(), _CALL.findall(body)))
        self._replies.unlink()

    def publish(self, waiting: Mapping[int, tuple[str, ChatRequest]]) -> str:
        """Write the prompts that wait, and say what to do next."""
        self._waiting.write_text(json.dumps({task: to for task, (to, _) in waiting.items()}), "utf-8")
        if not waiting:
            return "Nothing waits. You are done."
        files: list[Path] = []
        pages = [""]
        for task, (_, request) in waiting.items():
            prefix = self._prefix_file(request)
            files += [prefix] * (prefix not in files)
            text = f"=== {task} ({prefix.name})\n{''.join(_new_messages(request))}\n"
            if pages[-1] and len(pages[-1] + text) > _PAGE_CHARS:
                pages.append("")
            pages[-1] += text
        number = len(list(self._folder.glob("round-*-1.txt"))) + 1
        for page, text in enumerate(pages, 1):
            files.append(self._folder / f"round-{number}-{page}.txt")
            files[-1].write_text(text, "utf-8")
        listed = "".join(f"  {file} ({file.stat().st_size:,} bytes)\n" for file in files)
        return (
            f"{len(waiting)} conversations wait. Read whole (a prefix only once):\n{listed}"
            f"Write {self._replies}, and run this command again."
        )

    def _prefix_file(self, request: ChatRequest) -> Path:
        lines = [f"[system]\n{message.content}\n" for message in _system_prompt(request)]
        lines += [f"[tool {t.name}] {t.description}\n{json.dumps(t.parameters)}\n" for t in request.tools]
        if request.tools and request.tool_choice != "auto":
            lines.append(f"[tool choice] {request.tool_choice}\n")
        if request.output:
            lines.append(f"[reply with JSON of this schema]\n{json.dumps(request.output.schema or {})}\n")
        text, known = "\n".join(lines), list(self._folder.glob("prefix-*.txt"))
        path = next((each for each in known if each.read_text("utf-8") == text), None)
        if path is None:
            path = self._folder / f"prefix-{len(known) + 1}.txt"
            path.write_text(text, "utf-8")
        return path


def _system_prompt(request: ChatRequest) -> list[Message]:
    return list(itertools.takewhile(lambda message: message.role == "system", request.messages))


def _new_messages(request: ChatRequest) -> Iterator[str]:
    messages = request.messages[len(_system_prompt(request)) :]
    last_reply = max((n for n, message in enumerate(messages) if message.role == "assistant"), default=-1)
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    for message in messages[last_reply + 1 :]:
        label = f"result of {names.get(message.tool_call_id)}" if message.tool_call_id else message.role
        yield f"[{label}{', an error' * message.is_error}]\n{message.content}\n"
