"""How the provider on loopback notices that a client has hung up."""

import json
import os
import resource
import socket
import struct
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from argi_actions.testing import ProviderServer, Reply


def hang_up_before_the_reply(reply, *, stream):
    """Reset the connection while the server chooses its reply. Say whether the server noticed."""
    asked, gone = threading.Event(), threading.Event()

    def respond(request):
        asked.set()
        gone.wait(10)
        return reply

    body = json.dumps({"model": "m", "messages": [], "stream": stream})
    with ProviderServer(respond) as server:
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(
                f"POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )
            assert asked.wait(10)
        gone.set()
        return server.requests[0].abandoned.wait(10)


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_is_noticed_before_the_delay_begins(stream):
    assert hang_up_before_the_reply(Reply("A long reply that takes its time.", delay=60), stream=stream)


def test_a_hang_up_is_noticed_in_a_process_with_many_open_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        assert hang_up_before_the_reply(Reply("Hi", delay=60), stream=False)
