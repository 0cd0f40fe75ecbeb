"""Text that a model writes where it does not know the value."""

import re

from argi_actions.tools._parameter import Parameter

_LONGEST = 200
_NAME = r"[^\W\d][\w .'/-]{2,40}"
_PLACEHOLDER = re.compile(
    rf"<{_NAME}>|\[{_NAME}\]|\$?\{{{_NAME}\}}|\{{\{{[\w .'/-]{{1,40}}\}}\}}"
    r"|(?-i:TODO)|tbd|t\.b\.d\.|n/a|unknown|unspecified|undefined|placeholder|not (?:provided|specified|given|known)"
    r"|\.\.\.|…|\?+|x{3,}|\*{10}"
    r"|(?:your|insert|enter|placeholder)_\w+|\w+_here|[\w-]+_placeholder"
    r"|your-(?:api-)?(?:key|token|id|name|email)"
    r"|(?:recipient|sender|customer|user|your)(?:'s)?[ _](?:e-?mail[ _])?(?:address|name|e-?mail|id)"
    r"|(?:user|username|name|email|recipient|someone|somebody|example|customer|you|your[\w.-]*)"
    r"@(?:example|domain|email)\.(?:com|org|net)",
    re.IGNORECASE,
)


def is_placeholder(text: str, parameter: Parameter) -> bool:
    """A stand-in such as "<email>", or the parameter's own description given back as its value."""
    if len(text) > _LONGEST:
        return False
    text = text.strip()
    if _PLACEHOLDER.fullmatch(text):
        return True
    # A short name in brackets is one too, though "<b>" and "[x]" are otherwise ordinary text.
    name = parameter.name.casefold()
    if text.casefold() in (f"<{name}>", f"[{name}]", f"{{{name}}}", *([name] if "_" in name else [])):
        return True
    return bool(text) and _bare(text) == _bare(parameter.description)


def _bare(text: str) -> str:
    return text.casefold().removeprefix("the ").rstrip(".") or text
