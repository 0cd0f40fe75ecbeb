import pytest

from argi_actions import UsageError
from argi_actions.chat import File, Message
from argi_actions.errors import BadFile

STARTS = {
    "image/png": b"\x89PNG\r\n\x1a\n",
    "image/jpeg": b"\xff\xd8\xff\xe0",
    "image/gif": b"GIF89a",
    "image/webp": b"RIFF\n\0\0\0WEBP",
    "application/pdf": b"\n%PDF-1.7",
}


@pytest.mark.parametrize("media_type", File.MEDIA_TYPES)
def test_the_type_is_checked_against_the_bytes(media_type, tmp_path):
    (path := tmp_path / "scan.bin").write_bytes(STARTS[media_type])
    assert File.read(path) == File(bytearray(STARTS[media_type]), f"{media_type.upper()}; x=1", "scan.bin")
    for other in STARTS.keys() - {media_type}:
        with pytest.raises(BadFile, match=f"its bytes are '{media_type}'"):
            File(STARTS[media_type], other)


@pytest.mark.parametrize(
    ("data", "media_type", "complaint"),
    [
        (b"", "image/png", "is empty"),
        (b"<svg/>", "image/svg+xml", "is not a PNG"),
        (b"PK\x03\x04 a.pdf %PDF-1.7", "application/pdf", "is not a PNG"),
        ("JVBERi0x", "application/pdf", "Decode base64 first"),
        (b"%PDF", None, "are text"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(data, media_type, complaint):
    with pytest.raises(BadFile, match=complaint):
        File(data, media_type)


def test_the_limits_on_size():
    largest = File(b"%PDF".ljust(File.MAX_BYTES), "application/pdf")
    assert repr(largest) == "File(<10,000,000 bytes>, 'application/pdf', '')"
    with pytest.raises(BadFile, match="limit of 10 MB"):
        File(largest.data + b" ", "application/pdf")
    assert len(Message("user", files=[largest] * 2).files) == 2
    with pytest.raises(BadFile, match="limit of 20 MB"):
        Message("user", files=[largest] * 3)


def test_a_name_is_short_and_plain():
    assert File(b"%PDF", "application/pdf", "C:\\x/..\\a\x1b\n\u202e\ud800.pdf").name == "a.pdf"
    assert len(File(b"%PDF", "application/pdf", "a" * 999).name) == 100


def test_only_a_user_message_holds_files_and_only_files():
    with pytest.raises(UsageError, match="Only a user message"):
        Message("assistant", files=[File(b"%PDF", "application/pdf")])
    with pytest.raises(UsageError, match=r"File\.read\(path\)"):
        Message("user", files=["receipt.png"])
