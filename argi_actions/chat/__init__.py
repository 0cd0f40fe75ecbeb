"""The neutral chat contract, on the standard library alone."""

from argi_actions.chat._client import Capabilities, ChatClient
from argi_actions.chat._errors import (
    AuthenticationFailed,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
    RateLimited,
    RequestRejected,
    Unsupported,
)
from argi_actions.chat._files import File
from argi_actions.chat._messages import (
    ChatRequest,
    ChatResponse,
    Delta,
    FinishReason,
    Message,
    OutputFormat,
    ToolCall,
    ToolSpec,
    Usage,
)
from argi_actions.chat._prices import Price
from argi_actions.chat._providers import open_model

__all__ = [
    "AuthenticationFailed",
    "Capabilities",
    "ChatClient",
    "ChatRequest",
    "ChatResponse",
    "Delta",
    "File",
    "FinishReason",
    "Message",
    "ModelError",
    "ModelTimeout",
    "ModelUnavailable",
    "OutputFormat",
    "Price",
    "RateLimited",
    "RequestRejected",
    "ToolCall",
    "ToolSpec",
    "Unsupported",
    "Usage",
    "open_model",
]
