"""OpenTelemetry spans under the GenAI conventions, once the app has loaded OpenTelemetry."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from argi_actions.tools._masking import is_collecting

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Span:
    """A span's attributes. Without OpenTelemetry, setting them does nothing."""

    def __init__(self, span: Any = None) -> None:
        self._span = span

    def set(self, attributes: Mapping[str, Any]) -> None:
        if self._span is not None:
            self._span.set_attributes({key: value for key, value in attributes.items() if value is not None})

    def content(self, key: str, text: Callable[[], str]) -> None:
        """Arguments and text are recorded only where the standard variable asks for them."""
        if self._span is not None and os.environ.get(_CAPTURE, "").lower() in (
            "true",
            "span_only",
            "span_and_event",
        ):
            self._span.set_attribute(key, text())

    def prose(self, key: str, text: Callable[[], str]) -> None:
        """As `content`, for what a model reads and writes. That may hold a sensitive value that is not known yet."""
        if self._span is not None and not is_collecting():
            self.content(key, text)

    def fail(self, kind: str) -> None:
        """Mark an error by its kind alone, as its text may hold a user's data."""
        if self._span is not None:
            self._span.set_attribute("error.type", kind)
            self._span.set_status(sys.modules["opentelemetry.trace"].StatusCode.ERROR)


_NO_SPAN = nullcontext(Span())


def span(
    operation: str, subject: str = "", attributes: Mapping[str, Any] | None = None
) -> AbstractContextManager[Span]:
    trace = sys.modules.get("opentelemetry.trace")
    return _traced(trace, operation, subject, attributes) if hasattr(trace, "get_tracer") else _NO_SPAN


@contextmanager
def _traced(trace: Any, operation: str, subject: str, attributes: Mapping[str, Any] | None) -> Iterator[Span]:
    kind = trace.SpanKind["CLIENT" if operation == "chat" else "INTERNAL"]
    with trace.get_tracer("argi_actions").start_as_current_span(
        f"{operation} {subject}".strip(), kind=kind, record_exception=False, set_status_on_exception=False
    ) as current:
        wrapped = Span(current)
        wrapped.set({"gen_ai.operation.name": operation, **(attributes or {})})
        try:
            yield wrapped
        except Exception as error:
            wrapped.fail(type(error).__name__)
            raise
