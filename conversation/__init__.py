"""Sessions, follow-up answers and long-term memory."""

from argi_actions.chat import File
from argi_actions.conversation._app import App
from argi_actions.conversation._erasing import Erasure
from argi_actions.conversation._manager import ConversationManager
from argi_actions.conversation._memory import CapturedTurn, Memory, StoreMemory
from argi_actions.conversation._turn import SessionState, TranscriptEntry, Turn

__all__ = [
    "App",
    "CapturedTurn",
    "ConversationManager",
    "Erasure",
    "File",
    "Memory",
    "SessionState",
    "StoreMemory",
    "TranscriptEntry",
    "Turn",
]
