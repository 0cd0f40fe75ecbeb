import subprocess
import sys

import pytest

from argi_actions.chat import ChatRequest, Message, open_model
from argi_actions.errors import UsageError

HELLO = ChatRequest([Message("user", "Hello")], max_tokens=9)
KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "groq": "GROQ_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "together": "TOGETHER_API_KEY",
    "xai": "XAI_API_KEY",
}


@pytest.mark.parametrize(("provider", "variable"), KEY_VARIABLES.items())
def test_a_missing_key_is_one_line_that_names_its_variable(provider, variable, monkeypatch):
    for name in KEY_VARIABLES.values():
        monkeypatch.setenv(name, "" if name == variable else "another-providers-key")
    with pytest.raises(UsageError, match=rf"\A[^\n]*Set {variable}[^\n]*\Z"):
        open_model(f"{provider}:some-model")
    monkeypatch.setenv(variable, "its-own-key")
    assert open_model(f"{provider}:some-model").name == "some-model"


@pytest.mark.parametrize("provider", [*KEY_VARIABLES, "ollama"])
def test_another_host_needs_no_key_and_gets_nothing_from_the_environment(provider, server, monkeypatch):
    others = [
        "OPENAI_ADMIN_KEY",
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
        "ANTHROPIC_AUTH_TOKEN",
        "OLLAMA_API_KEY",
    ]
    for name in [*KEY_VARIABLES.values(), *others]:
        monkeypatch.setenv(name, "ambient-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: ambient-secret\nauthorization: Bearer ambient-secret")
    server.add("Hi")
    assert open_model(f"{provider}:qwen3:8b", base_url=server.base_url).complete(HELLO).text == "Hi"
    assert server.requests[0].body["model"] == "qwen3:8b"
    assert "ambient-secret" not in str(server.requests[0].headers)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_url_and_a_key_from_the_environment_go_together(provider, server, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.base_url)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "paired-key\n")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin-key")
    server.add("Hi")
    open_model(f"{provider}:m").complete(HELLO)
    headers = server.requests[0].headers
    assert headers.get("authorization") == "Bearer paired-key" or headers["x-api-key"] == "paired-key"


def test_ollama_follows_its_own_host_setting(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    server.add("Hi")
    open_model("ollama:qwen3:8b").complete(HELLO)
    assert (server.requests[0].path, server.requests[0].body["max_tokens"]) == ("/v1/chat/completions", 9)


@pytest.mark.parametrize(
    ("model", "settings", "fix"),
    [
        ("openai:", {"api_key": "k"}, "openai:gpt-5"),
        ("openai:m", {"base_url": "localhost:8080"}, "http://"),
        ("openai:m", {"base_url": "http://localhost:port/v1"}, "http://"),
        ("anthropic:m", {"api_key": "first\nsecond"}, "line break"),
    ],
)
def test_bad_settings_name_the_fix(model, settings, fix):
    with pytest.raises(UsageError, match=fix):
        open_model(model, **settings)


def test_each_missing_extra_names_its_install_command():
    script = """
import importlib, sys
from argi_actions.errors import MissingExtra
packages = dict(openai="openai", anthropic="anthropic", instructor="instructor", langchain="langchain_core",
                adk="google", agentscope="agentscope")
sys.modules.update(dict.fromkeys(packages.values()))
for extra in packages:
    try:
        importlib.import_module(f"argi_actions.adapters.{extra}")
    except MissingExtra as error:
        print(str(error).rpartition("Run: ")[2])
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    extras = ["openai", "anthropic", "instructor", "langchain", "adk", "agentscope"]
    assert printed.splitlines() == [f"pip install 'argi-actions[{extra}]'" for extra in extras]
