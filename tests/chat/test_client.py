import re
import sys
from pathlib import Path

import pytest

from argi_actions import chat
from argi_actions.chat import ChatClient, ChatRequest, ChatResponse, Delta, Message, Usage, open_model
from argi_actions.errors import UsageError


class Echo(ChatClient):
    async def acomplete(self, request):
        return ChatResponse(Message("assistant", request.messages[-1].content))


def test_one_method_makes_a_client_with_sync_and_streamed_forms():
    request = ChatRequest([Message("user", "hello")])
    reply = Echo().complete(request)
    assert reply.text == "hello"
    assert list(Echo().stream(request)) == [Delta("hello"), reply]


def test_usage_adds_up():
    assert Usage(10, 5, 2, 1) + Usage(1, 2, 3, 4) == Usage(11, 7, 5, 5)


def test_an_unknown_provider_lists_the_known_ones():
    with pytest.raises(UsageError, match=r"provider:name.*anthropic.*ollama"):
        open_model("gpt-5")


def test_the_contract_imports_only_the_standard_library():
    imports = re.compile(r"^\s*(?:from|import) (\w+)", re.MULTILINE)
    sources = Path(chat.__file__).parent.glob("*.py")
    imported = {name for source in sources for name in imports.findall(source.read_text("utf-8"))}
    assert imported - sys.stdlib_module_names == {"argi_actions"}


@pytest.mark.parametrize("content", [[{"type": "text", "text": "hello"}], None, b"hello"])
def test_a_message_that_is_not_text_is_refused_at_once(content):
    with pytest.raises(UsageError, match="one string"):
        Message("user", content)


@pytest.mark.parametrize(
    "messages", ["hello", Message("user", "hello"), [{"role": "user", "content": "hello"}]]
)
def test_a_request_takes_a_list_of_messages(messages):
    with pytest.raises(UsageError, match="list such as"):
        ChatRequest(messages)
