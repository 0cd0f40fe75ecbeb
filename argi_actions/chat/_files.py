"""A picture or a PDF for a model, and the limits on those of one message."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from argi_actions.errors import BadFile, UsageError

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    # Readers of PDF allow a few bytes before the header. A ZIP archive that holds a PDF is not one.
    "application/pdf": re.compile(rb"(?!PK\x03\x04).{0,1024}?%PDF", re.DOTALL),
}
_KINDS = "a PNG, JPEG, GIF or WebP picture, or a PDF"
_LONGEST_NAME = 100
_TOKENS_IN_A_PAGE = 1_600
_PDF_PAGE = re.compile(rb"/Type\s{0,9}/Page\b")


@dataclass(frozen=True, slots=True, repr=False)
class File:
    """A picture or a PDF for a model: `File(data, "image/png")`, or `File.read("receipt.pdf")`.

    Raises `BadFile` if it is empty, too large, of another kind, or not of the type that it claims.

    Attributes:
        data: The file's bytes, and not their base64.
        media_type: One of `MEDIA_TYPES`. It is checked against the first bytes.
        name: What to call the file. Folders and control characters are removed, and 100 characters are kept.
        MEDIA_TYPES: PNG, JPEG, GIF, WebP and PDF.
        MAX_BYTES: The most in one file: 10 MB. A provider may take less.
        MAX_FILES: The most files with one message: 10.
        MAX_TOTAL_BYTES: The most in one message's files together: 20 MB.
    """

    data: bytes
    media_type: str
    name: str = ""

    MEDIA_TYPES: ClassVar[tuple[str, ...]] = tuple(_SIGNATURES)
    MAX_BYTES: ClassVar[int] = 10_000_000
    MAX_FILES: ClassVar[int] = 10
    MAX_TOTAL_BYTES: ClassVar[int] = 20_000_000

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise BadFile(
                f"A File's data is bytes, not {type(self.data).__name__}. "
                "Decode base64 first, or use File.read(path)."
            )
        if not isinstance(self.media_type, str) or not isinstance(self.name, str | None):
            raise BadFile("A File's media_type and name are text, as in File(data, 'image/png', 'a.png').")
        data, name = bytes(self.data), _plain_name(self.name or "")
        claimed = self.media_type.partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")
        _check(data, claimed, f"The file {name!r}" if name else "The file")
        for field, value in (("data", data), ("media_type", claimed), ("name", name)):
            object.__setattr__(self, field, value)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """The file at `path`, with its name, and the type that its bytes show."""
        with open(path, "rb") as source:
            data = source.read(cls.MAX_BYTES + 1)
        return cls(data, _type_of(data) or "", os.path.basename(path))

    def __repr__(self) -> str:
        return f"File(<{len(self.data):,} bytes>, {self.media_type!r}, {self.name!r})"


def _check(data: bytes, claimed: str, subject: str) -> None:
    if not data:
        raise BadFile(f"{subject} is empty.")
    if len(data) > File.MAX_BYTES:
        raise BadFile(f"{subject} is over the limit of {File.MAX_BYTES // 10**6} MB. Send a smaller one.")
    if (found := _type_of(data)) is None:
        raise BadFile(f"{subject} is not {_KINDS}. No other kind can be attached.")
    if found != claimed:
        raise BadFile(f"{subject} is said to be {claimed[:40]!r}, but its bytes are {found!r}.")


def _type_of(data: bytes) -> str | None:
    return next((media_type for media_type, start in _SIGNATURES.items() if start.match(data)), None)


def _plain_name(name: str) -> str:
    last = re.split(r"[/\\]", name)[-1]
    return "".join(filter(str.isprintable, last[-_LONGEST_NAME:])).strip()


def checked_files(given: Iterable[File] | File | None) -> tuple[File, ...]:
    """One message's files, if they are within the limits."""
    if given is None or given == ():
        return ()
    files = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else (given,)
    for file in files:
        if not isinstance(file, File):
            raise UsageError(
                f"`files` is a list of File, not of {type(file).__name__}. "
                "Use File(data, media_type) or File.read(path)."
            )
    checked = tuple(file for file in files if isinstance(file, File))
    if len(checked) > File.MAX_FILES:
        raise BadFile(f"The message has {len(checked)} files, and the limit is {File.MAX_FILES}.")
    if sum(len(file.data) for file in checked) > File.MAX_TOTAL_BYTES:
        raise BadFile(
            f"The files are over the limit of {File.MAX_TOTAL_BYTES // 10**6} MB for one message. Send fewer."
        )
    return checked


def is_pdf(file: File) -> bool:
    return file.media_type == "application/pdf"


def name_of(file: File) -> str:
    """Its name, or one that shows its type."""
    return file.name or f"{'document' if is_pdf(file) else 'picture'}.{file.media_type.partition('/')[2]}"


def pdf_name(file: File) -> str:
    """A provider may go by the name's ending."""
    return name if (name := name_of(file)).endswith(".pdf") else f"{name}.pdf"


def digest_of(file: File) -> str:
    return hashlib.sha256(file.data).hexdigest()


def base64_of(file: File) -> str:
    return base64.b64encode(file.data).decode("ascii")


def data_url(file: File) -> str:
    return f"data:{file.media_type};base64,{base64_of(file)}"


def estimated_tokens(file: File) -> int:
    """A rough count, for limits and for a provider that reports none. It is the same for each picture or page."""
    return _TOKENS_IN_A_PAGE * max(len(_PDF_PAGE.findall(file.data)) if is_pdf(file) else 1, 1)
