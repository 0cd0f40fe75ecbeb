"""The sentence encoder: MiniLM on onnxruntime, from the Hugging Face cache or from a folder."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from argi_actions.errors import UsageError, needs_extra

with needs_extra("local"):
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped]
    from numpy.typing import NDArray
    from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Another revision could give other vectors, and so other plans and a stale vector cache.
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = "onnx/model_quantized.onnx"
_MAX_TOKENS = 256  # What the model was trained on.


class Encoder:
    """Turns texts into unit vectors. One instance serves any number of threads."""

    _loaded: ClassVar[dict[Path | None, "Encoder"]] = {}
    _loading = threading.Lock()

    def __init__(self, name: str, tokenizer: Path, weights: Path) -> None:
        self.name = name
        options = onnxruntime.SessionOptions()
        # Texts are short, so more threads would only spin against the app's own.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._tokenize = _open_tokenizer(tokenizer)
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a base class for its errors.
            raise UsageError(
                f"The embedded model's files in {tokenizer.parent} cannot be read ({error}). "
                "Delete them and fetch them again."
            ) from error
        self._width = self._vector("").size

    @classmethod
    def load(cls, folder: str | os.PathLike[str] | None = None) -> "Encoder":
        """The encoder in `folder`, else in ARGI_LOCAL_MODEL, else the default one, downloaded once."""
        folder = folder or os.environ.get("ARGI_LOCAL_MODEL")
        path = Path(folder).expanduser().resolve() if folder else None
        with cls._loading:
            if path not in cls._loaded:
                files = _files_in(path) if path else _files_from_hub()
                cls._loaded[path] = cls(str(path or REPOSITORY), *files)
            return cls._loaded[path]

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One row for each text. Only a text's first 256 word pieces count."""
        # Not batched: the quantised model scales by batch, so a vector would depend on its neighbours.
        rows = [self._vector(text) for text in texts]
        return np.array(rows, dtype=np.float32).reshape(len(rows), self._width)

    def _vector(self, text: str) -> Vectors:
        readable = text[: _MAX_TOKENS * 16].encode(errors="replace").decode()
        pieces = self._tokenize(readable).ids
        if len(pieces) > _MAX_TOKENS:
            pieces = [*pieces[: _MAX_TOKENS - 1], pieces[-1]]
        ids = np.array([pieces], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        unit: Vectors = mean / np.linalg.norm(mean)
        return unit


def _open_tokenizer(file: Path) -> Callable[[str], Any]:
    """Its `encode`, with no padding or truncation. tokenizers 1.0 changed how to ask for that."""
    tokenizer: Any = Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):
        return functools.partial(tokenizer.compile().encode, padding=None, truncation=None)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return functools.partial(tokenizer.encode)


def _files_in(folder: Path) -> tuple[Path, Path]:
    weights = next((p for p in (folder / _WEIGHTS, folder / Path(_WEIGHTS).name) if p.is_file()), None)
    if weights is None or not (folder / _TOKENIZER).is_file():
        raise UsageError(f"{folder} does not hold the embedded model. Fill it with: {_fetch_command(folder)}")
    return folder / _TOKENIZER, weights


def _files_from_hub() -> tuple[Path, Path]:
    with needs_extra("local"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = [try_to_load_from_cache(REPOSITORY, name, revision=_REVISION) for name in (_TOKENIZER, _WEIGHTS)]
    if isinstance(cached[0], str) and isinstance(cached[1], str):
        return Path(cached[0]), Path(cached[1])
    print(f"Downloading the embedded model, once ({REPOSITORY}, 24 MB)...", file=sys.stderr, flush=True)
    try:
        download = functools.partial(hf_hub_download, REPOSITORY, revision=_REVISION)
        return Path(download(_TOKENIZER)), Path(download(_WEIGHTS))
    except Exception as error:  # The hub passes on its HTTP library's errors, and that library changes.
        raise UsageError(
            f"The embedded model is not on this machine and could not be downloaded ({type(error).__name__}). "
            f"Connect once, or run `{_fetch_command('FOLDER')}` elsewhere, copy the folder here "
            "and set ARGI_LOCAL_MODEL to it."
        ) from error


def _fetch_command(folder: object) -> str:
    return f"hf download {REPOSITORY} {_TOKENIZER} {_WEIGHTS} --revision {_REVISION} --local-dir {folder}"
