"""Model strings. Each provider is an entry point, so the engine imports no adapter."""

from typing import Any

from argi_actions.errors import UsageError

_GROUP = "argi_actions.models"


def open_model(model: str, *, base_url: str | None = None, api_key: str | None = None) -> Any:
    """The `ChatClient` or `Drafter` for a string such as "openai:gpt-5" or "local".

    A key from the environment goes only to its provider's host, or to the URL in the matching variable, such
    as `OPENAI_BASE_URL`. Any other `base_url` gets only the `api_key` that you pass.

    An "ollama:" client notices a prompt that Ollama has cut. Ollama behind "openai:" or a framework's model
    is not checked.

    Args:
        model: The provider, a colon, and the model's name.
        base_url: Where the provider's API is, if not at its usual address.
        api_key: The key. By default it comes from the provider's environment variable.
    """
    from importlib.metadata import entry_points

    provider, _, name = model.partition(":")
    known = entry_points(group=_GROUP)
    if provider not in known.names:
        raise UsageError(
            f"Unknown model {model!r}. Write it as 'provider:name', such as 'openai:gpt-5'. "
            f"Installed providers: {', '.join(sorted(known.names))}."
        )
    settings = {key: value for key, value in (("base_url", base_url), ("api_key", api_key)) if value}
    return known[provider].load()(name, **settings)
