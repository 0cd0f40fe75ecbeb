"""Each client sends a file in its provider's form, or says that it cannot. The SDKs are the real ones."""

import base64
import json

import pytest

from argi_actions import Planner, UsageError, action
from argi_actions.chat import ChatRequest, File, Message, Unsupported, open_model
from argi_actions.testing import ProviderServer, RecordedClient, Reply, ScriptedClient
from tests.adapters import clients

PICTURE = File(b"\x89PNG\r\n\x1a\n" + b"abc" * 100, "image/png")
PDF = File(b"%PDF-1.7 " + b"abc" * 100, "application/pdf", "bill.pdf")
PICTURE_64, PDF_64 = (base64.b64encode(file.data).decode() for file in (PICTURE, PDF))
PICTURE_URL, PDF_URL = f"data:image/png;base64,{PICTURE_64}", f"data:application/pdf;base64,{PDF_64}"
CANNOT = [clients.adk_openai, clients.adk_anthropic, clients.agentscope_openai, clients.agentscope_anthropic]
PLAN = {"steps": [{"action": "claim", "args": {"total": 42}}]}


@action
def claim(total: int) -> None:
    """Claim an expense."""


@pytest.fixture
def provider():
    with ProviderServer() as server:
        yield server


@pytest.mark.parametrize("build", clients.EVERY)
def test_a_file_arrives_or_the_client_says_that_it_cannot(build, provider):
    provider.add("Seen.")
    client = build(provider.base_url, "gemini-3" if build is clients.adk_gemini else "claude-sonnet-5", "key")
    request = ChatRequest([Message("user", "One", files=[PICTURE]), Message("user", "Two", files=[PDF])])
    if build in CANNOT:
        with pytest.raises(Unsupported, match="'images'"):
            client.complete(request)
        assert not provider.requests
        return
    assert client.complete(request).text == "Seen."
    sent = json.dumps(provider.requests[0].body)
    assert all(part in sent for part in (PICTURE_64, PDF_64, "One", "Two"))


@pytest.mark.parametrize(
    ("model", "parts"),
    [
        (
            "openai:gpt-5",
            [
                {"type": "image_url", "image_url": {"url": PICTURE_URL}},
                {"type": "file", "file": {"filename": "bill.pdf", "file_data": PDF_URL}},
            ],
        ),
        (
            "openai-responses:gpt-5",
            [
                {"type": "input_image", "image_url": PICTURE_URL, "detail": "auto"},
                {"type": "input_file", "filename": "bill.pdf", "file_data": PDF_URL},
            ],
        ),
        (
            "anthropic:claude-sonnet-5",
            [
                {
                    "type": "image",
                    "source": {"type": "base64", "media_type": "image/png", "data": PICTURE_64},
                },
                {
                    "type": "document",
                    "source": {"type": "base64", "media_type": "application/pdf", "data": PDF_64},
                },
            ],
        ),
    ],
    ids=["chat", "responses", "messages"],
)
def test_files_with_no_text_are_planned_in_the_providers_own_form(model, parts, provider):
    provider.add(PLAN)
    planner = Planner(open_model(model, base_url=provider.base_url, api_key="key"), [claim])
    assert planner.plan("", files=[PICTURE, PDF]).steps[0].sources == {"total": "file"}
    body = provider.requests[0].body
    assert (body.get("messages") or body["input"])[-1] == {"role": "user", "content": parts}


@pytest.mark.parametrize("status", [400, 404, 413, 500])
def test_a_servers_refusal_is_clear_and_quotes_no_bytes(status, provider):
    provider.add(Reply(f"This model takes no image: {PICTURE_URL}", status=status))
    planner = Planner(open_model("openai:m", base_url=provider.base_url, api_key="key"), [claim])
    (error,) = planner.plan("claim", files=[PICTURE]).errors
    assert (error.code, len(provider.requests)) == ("file_unread", 1)
    assert "takes no image" in error.message and PICTURE_64[:16] not in error.message


def test_what_each_compatible_provider_takes():
    names = ["deepseek", "gemini", "groq", "ollama", "openrouter", "together", "xai"]
    able = {name: open_model(f"{name}:m", api_key="key").capabilities for name in names}
    assert [name for name in names if not able[name].images] == ["deepseek"]
    assert [name for name in names if able[name].pdfs] == ["openrouter"]
    assert open_model("deepseek:deepseek-flash", api_key="key").capabilities.images


@pytest.mark.parametrize("build", [build for build in clients.MESSAGES if build not in CANNOT])
def test_a_pdf_goes_to_no_other_model_behind_anthropics_api(build, provider):
    (error,) = Planner(build(provider.base_url, "gemma3", "key"), [claim]).plan("claim", files=[PDF]).errors
    assert (error.code, "'pdfs'" in error.message, len(provider.requests)) == ("file_unread", True, 0)


def test_files_cannot_be_turned_on_where_they_might_be_dropped(provider):
    client = clients.agentscope_openai(provider.base_url, "m", "key")
    with pytest.raises(UsageError, match="cannot send files"):
        type(client)(client._model, capabilities={"images": True})


def test_a_recording_knows_a_file_by_its_digest(tmp_path):
    path = tmp_path / "tape.jsonl"
    Planner(RecordedClient(path, ScriptedClient([PLAN]), record=True), [claim]).plan("claim", files=[PICTURE])
    assert PICTURE_64[:16] not in path.read_text()
    replay = Planner(RecordedClient(path), [claim])
    with pytest.raises(AssertionError, match="attaches image/png"):
        replay.plan("claim", files=[File(PICTURE.data + b"!", "image/png")])
    assert replay.plan("claim", files=[PICTURE]).steps[0].args == {"total": 42}
