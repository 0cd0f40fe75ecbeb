"""Long-term memory on an OpenViking server."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from argi_actions._options import Duration
from argi_actions._sync import call_app
from argi_actions.conversation._memory import CapturedTurn, Memory
from argi_actions.errors import StoreError, UsageError, needs_extra, scrub

with needs_extra("openviking"):
    import httpx
    from openviking_sdk import AsyncHTTPClient  # type: ignore[import-untyped]
    from openviking_sdk.errors import NotFoundError, OpenVikingError  # type: ignore[import-untyped]

__all__ = ["OpenVikingMemory"]

_PLAIN_USER = re.compile(r"(?!sha-)[a-z0-9][a-z0-9_-]{0,59}")


class OpenVikingMemory(Memory):
    """Each owner is an OpenViking user, and each session one of their sessions.

    `api_key` is the root key of a server in trusted mode, or a function that gives an owner's own key.
    `account` is the OpenViking account that holds the users.
    A commit has the server's model extract memories, so by default it is made only every sixth turn.

    The server extracts in the background, so a commit is not recalled at once. Call `flush_memory` when a
    session ends.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | Callable[[str], object] | None = None,
        account: str = "default",
        commit_every: int | None = 6,
        timeout: Duration = 5.0,
    ) -> None:
        super().__init__(commit_every=commit_every, timeout=timeout)
        if not isinstance(url, str) or not url.startswith(("http://", "https://")):
            raise UsageError("An OpenViking server's URL starts with http:// or https://.")
        self._url = url
        self._api_key = api_key
        self._account = account

    @staticmethod
    def user_id(owner: str) -> str:
        """The OpenViking user of an owner: the same name if that is a plain one, or else a digest of it."""
        if _PLAIN_USER.fullmatch(owner):
            return owner
        return f"sha-{hashlib.sha256(owner.encode()).hexdigest()[:40]}"

    async def recall(self, owner: str, query: str, limit: int = 5) -> list[str]:
        # Named in full, so that a key which belongs to one user cannot hand their memories to every owner.
        folder = f"viking://user/{self.user_id(owner)}/memories"
        async with self._client(owner) as client:
            try:
                found = await client.find(query, folder, limit, options={"level": 2, "read_content": True})
            except NotFoundError:
                return []
        own = [hit for hit in found.get("memories") or () if hit["uri"].startswith(f"{folder}/")]
        return [text for hit in own if (text := hit.get("content") or hit.get("abstract"))]

    async def append(self, owner: str, thread: str, turns: Sequence[CapturedTurn]) -> None:
        messages: list[Any] = [
            {"role": role, "content": text.encode(errors="replace").decode()}
            for turn in turns
            for role, text in (("user", turn.text), ("assistant", turn.reply))
        ]
        async with self._client(owner) as client:
            user = (await client.get_session(thread, auto_create=True))["user"]["user_id"]
            if user != self.user_id(owner):
                raise UsageError(
                    f"This OpenViking key acts as the user {user!r}, so owners would share their memories. "
                    "Run the server in trusted mode, or give api_key=lambda owner: their_key."
                )
            await client.batch_add_messages(thread, messages)

    async def count(self, owner: str, thread: str) -> int:
        async with self._client(owner) as client:
            try:
                # Unlike message_count, this one includes what commits have archived.
                return int((await client.get_session(thread))["total_message_count"]) // 2
            except NotFoundError:
                return 0

    async def commit(self, owner: str, thread: str) -> None:
        async with self._client(owner) as client:
            await client.commit_session(thread)

    @asynccontextmanager
    async def _client(self, owner: str) -> AsyncIterator[AsyncHTTPClient]:
        """A client is tied to one user and one event loop, so each call has its own."""
        key = await call_app(self._api_key, owner) if callable(self._api_key) else self._api_key
        client = AsyncHTTPClient(
            url=self._url, api_key=key, account=self._account, user=self.user_id(owner), timeout=self.timeout
        )
        # It opens nothing, but loads the TLS roots, which would hold up the loop.
        await call_app(lambda: asyncio.run(client.initialize()))
        try:
            yield client
        except httpx.TimeoutException:
            raise TimeoutError("OpenViking did not answer in time.") from None
        except (OpenVikingError, httpx.HTTPError) as error:
            raise StoreError(
                f"OpenViking failed ({type(error).__name__}): {scrub(str(error), key)}"
            ) from None
        finally:
            await client.close()
