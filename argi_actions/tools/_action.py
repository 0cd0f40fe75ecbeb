"""`@action` and `Param`: how an app declares what a model may propose."""

import functools
import inspect
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, TypedDict, TypeVar, Unpack, overload

from argi_actions._options import Duration, seconds
from argi_actions.errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__argi_action__"

#: The app's words for a user: one text, or a text for each locale.
Wording = str | Mapping[str, str]


def roles_of(name: str, rule: object) -> tuple[str, ...]:
    """The roles that an action's `approval`, or its callback's answer, names."""
    if isinstance(rule, bool | str):
        return (rule,) if rule and isinstance(rule, str) else ()
    if not isinstance(rule, list | tuple) or not all(isinstance(role, str) and role for role in rule):
        raise UsageError(
            f"The approval of {name!r} must give a bool or a role, or a list of roles, not {rule!r}."
        )
    return tuple(dict.fromkeys(rule))


@dataclass(frozen=True, eq=False)
class Param:
    """What the model and the user are told about a parameter. It goes in `Annotated`.

    Put `grounded` and `choices` on the parameter itself. On a field of a model they raise. For a list
    parameter, `choices` apply to each item. `sensitive` on a field marks the whole argument.

    A grounded value must match whole words of the user's messages for the current task, or of an answer.
    Numbers, dates and times are read by the user's locale, also when written in words. "Friday" and "3 May"
    mean the next such day, unless a word such as "since" points back. Holidays, lunar dates and years such as
    "nineteen eighty" are not read, so the user is asked.

    Text that repeats a sensitive value of at least three characters is masked too, in any letter case. From
    six characters, so are other spacings of the value, and copies of it in other arguments. A value is not
    masked until it has been given to a sensitive parameter. A planner or agent with such a parameter records
    no prompts or replies in its traces. The store holds the real value, so give the store keys.

    Args:
        description: What the model is told. By default it comes from `Field` or the docstring.
        ask: The question that the user gets when the value is missing, or a dict of questions by locale.
        examples: Typical values, for the model.
        grounded: The value must be in the user's words, or come from a result. Otherwise the user is asked.
        sensitive: Mask the value in events, traces, logs, reports, notices and later prompts. The action, its
            callbacks and its approver get the real one.
        choices: The valid values: a list, or a read-only callback that gives the present ones. A dict in
            place of the list maps each value to a label, which the user and the model see.
    """

    description: str | None = None
    _: KW_ONLY
    ask: Wording | None = None
    examples: Sequence[Any] = ()
    grounded: bool = False
    sensitive: bool = False
    choices: Iterable[Any] | Callable[..., Any] | None = None


class OptionArguments(TypedDict, total=False):
    """The keywords of `@action` and `Tool.from_schema`."""

    examples: Mapping[str, Mapping[str, Any]]
    tags: Iterable[str]
    context_key: str | None
    provides: Iterable[str]
    read_only: bool
    idempotent: bool
    repeatable: bool
    timeout: Duration | None
    retries: int
    approval: bool | str | Sequence[str] | Callable[..., Any]
    summary: Wording | Callable[..., Any] | None
    untrusted: bool
    quote: Callable[..., Any] | None
    undo: Callable[..., Any] | None
    version: str | int | None
    show_result: bool
    always_visible: bool
    return_direct: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """How a tool may be used. `action` describes each option."""

    examples: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    context_key: str | None = None
    provides: tuple[str, ...] = ()
    read_only: bool = False
    idempotent: bool = False
    repeatable: bool = False
    timeout: float | None = None
    retries: int = 0
    approval: bool | str | tuple[str, ...] | Callable[..., Any] = False
    summary: Wording | Callable[..., Any] | None = None
    untrusted: bool = False
    quote: Callable[..., Any] | None = None
    undo: Callable[..., Any] | None = None
    version: str | int | None = None
    show_result: bool = True
    always_visible: bool = False
    return_direct: bool = False

    @property
    def safe_to_repeat(self) -> bool:
        return self.read_only or self.idempotent


_OPTION_NAMES = frozenset(option.name for option in fields(Options))


def checked_options(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options in their stored form, or an error that names the one at fault."""

    def refuse(problem: str) -> None:
        raise UsageError(f"Action {name!r}: {problem}")

    if unknown := given.keys() - _OPTION_NAMES:
        refuse(f"unknown option {min(unknown)!r}. The options are: {', '.join(sorted(_OPTION_NAMES))}.")
    values = dict(given)
    for key, value in values.items():
        # The text "false" from a settings file would count as true.
        if isinstance(getattr(Options, key, None), bool) and key != "approval" and isinstance(value, str):
            refuse(f"{key} must be True or False, not {value!r}.")
    for key in values.keys() & {"tags", "provides"}:
        values[key] = (values[key],) if isinstance(values[key], str) else tuple(values[key])
    options = Options(**values)
    if type(options.retries) is not int or options.retries < 0:
        refuse(f"retries must be 0 or more, not {options.retries!r}.")
    if options.retries and not options.safe_to_repeat:
        refuse("retries could repeat its effect. Mark it read_only=True or idempotent=True, or drop retries.")
    if options.timeout is not None:
        values["timeout"] = seconds(f"Action {name!r}: timeout", options.timeout, allow_infinite=True)
    rule = values.get("approval", False)
    if isinstance(rule, list | tuple):
        if not rule or not all(isinstance(role, str) and role for role in rule) or len(set(rule)) < len(rule):
            refuse(f"a list for approval must name one or more different roles, not {rule!r}.")
        values["approval"] = tuple(rule) if len(rule) > 1 else rule[0]
    elif rule == "" or not (isinstance(rule, bool | str) or callable(rule)):
        refuse(f"approval must be a bool, a role name or a callable, or a list of roles, not {rule!r}.")
    if not (
        options.summary is None or callable(options.summary) or isinstance(options.summary, str | Mapping)
    ):
        refuse(f"summary must be text, text by locale or a function, not {options.summary!r}.")
    if not isinstance(options.version, str | int | float | None):
        refuse(f"version must be text or a number, not {options.version!r}.")
    for key in ("quote", "undo"):
        if values.get(key) is not None and not callable(values[key]):
            refuse(f"{key} must be a function, not {values[key]!r}.")
    if options.undo and options.read_only:
        refuse("it is read_only, so there is nothing to undo. Drop one of the two.")
    examples = options.examples
    if not isinstance(examples, Mapping) or not all(isinstance(args, Mapping) for args in examples.values()):
        refuse('examples map a request to its arguments: {"add 3 pears": {"quantity": 3}}.')
    return values


@dataclass(frozen=True, slots=True)
class Declaration:
    """What `@action` leaves on a function. `scope` holds local names that its annotations may use."""

    name: str | None = None
    description: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    scope: Mapping[str, Any] = field(default_factory=dict)


def declaration_of(candidate: Any) -> Declaration | None:
    """The declaration on a function, method or partial, if it is an action."""
    if isinstance(candidate, staticmethod | classmethod):
        candidate = candidate.__func__
    while isinstance(candidate, functools.partial) and _MARK not in vars(candidate):
        candidate = candidate.func
    found = getattr(candidate, _MARK, None) if callable(candidate) else None
    return found if isinstance(found, Declaration) else None


def declare(target: Any, declaration: Declaration) -> Any:
    """Mark `target` as an action. A function that is already marked is copied first."""
    if inspect.isfunction(target):
        if _MARK in vars(target):
            target = _copy_function(target)
    elif inspect.ismethod(target) or "__wrapped__" not in getattr(target, "__dict__", ()):
        # The mark cannot be set on a bound method, so wrap it. A decorator's object, such as a cache, can take it.
        target = functools.partial(target)
    setattr(target, _MARK, declaration)
    return target


def _copy_function(function: types.FunctionType) -> Any:
    copy = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return functools.update_wrapper(copy, function)


def _local_names(function: Any) -> dict[str, Any]:
    """Names that postponed annotations use and that only the enclosing function or class knows."""
    try:
        annotations = getattr(function, "__annotations__", {})
    except NameError:  # From Python 3.14 they are evaluated here, and keep their own scope.
        return {}
    texts = [text for text in map(repr, annotations.values()) if "'" in text or '"' in text]
    names: dict[str, Any] = {}
    frame = sys._getframe(1) if texts else None
    used = set(re.findall(r"\w+", " ".join(texts)))
    while frame is not None:
        if frame.f_globals is not globals():
            if frame.f_locals is frame.f_globals or frame.f_globals.get("__name__") != function.__module__:
                break
            names = {name: value for name, value in frame.f_locals.items() if name in used} | names
        frame = frame.f_back
    return names


@overload
def action(function: F, /) -> F: ...
@overload
def action(
    function: F,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[OptionArguments],
) -> F: ...
@overload
def action(
    *, name: str | None = None, description: str | None = None, **options: Unpack[OptionArguments]
) -> Callable[[F], F]: ...
def action(
    function: Any = None, /, *, name: str | None = None, description: str | None = None, **options: Any
) -> Any:
    """Mark a function or method as an action that a model may propose. It stays callable as it was.

    A callback (`approval`, `quote`, `undo`) may be sync or async. It takes what it names: the action's
    arguments, its context parameters, `self` or `context`.

    Functions, methods, partials and callable objects all work, sync or async. The docstring may be in Google,
    NumPy or reST style. An override in a subclass stays an action, unless you set the attribute to None.

    The model sees plain defaults, so keep secrets out of them. It does not see what a partial fixes, `*args`,
    or `**kwargs` other than the fields of an `Unpack`. A parameter with no JSON form, or a `SecretStr`, needs
    a default or `FromContext`. A FastAPI `Depends` that yields is taken from the context under the
    parameter's name.

    A summary's template may have `{amount}`, `{address.city}`, `{amount:.2f}` for at least two decimal
    places, `{amount:EUR}` for a currency, and `{order_id:label}` for the label from `choices` or a look-up.
    Nothing is rounded. The library words the call itself if the summary fails or needs a value that is not
    known yet.

    Retries wait 0.1 seconds, and then twice as long each time, up to 5 seconds. `ActionFailed` is never
    retried. Python cannot stop a plain function that has timed out, so it goes on in its thread. `sys.exit()`
    ends only the step: a read fails, and a write is in doubt. If `approval` or `quote` raises, the action is
    not called. A quote may not hold a secret, NaN or infinity.

    Under a sync call, a plain function runs on the caller's thread, unless it has a `timeout` or runs beside
    other reads. An async function then runs on the library's own event loop.

    A plan records the action's fingerprint, and is refused if that has changed. The fingerprint covers the
    name, description, parameters, context keys, `grounded`, `read_only`, `idempotent`, `untrusted`,
    `approval`, `version`, and whether there is a `quote` or an `undo`. It does not cover live choices,
    `summary` or any function's body.

    Args:
        function: The function. Leave it out to give options: `@action(read_only=True)`.
        name: What the model calls the action. By default, the function's name.
        description: What the model is told that it does. By default, the docstring.
        examples: Requests, each with its arguments, for the model to learn from.
        tags: Your own labels, for policies and search.
        read_only: It changes nothing, so it may run beside other reads. Otherwise it counts as a write.
        idempotent: Calling it twice does no more than calling it once, so it may be called again after a crash.
        repeatable: The same call twice in one plan is intended, and gives no warning.
        timeout: Seconds or a `timedelta`. A read that times out fails, and a write is in doubt.
        retries: Further tries after a timeout or an unexpected error. Needs `read_only` or `idempotent`.
        approval: True, the role that must approve, a list of roles that must each approve, or a callback that
            gives one of those.
        summary: How a call is worded for the user: a template such as "Refund {amount} for {order_id}", a dict
            of templates by locale, or a plain function that takes the arguments that it names.
        untrusted: Outsiders can write its results, as with mail and web pages. A value from one is labelled
            so, and never satisfies `grounded`.
        quote: A read-only callback whose value the approver sees. If it changes, approval is asked again.
        undo: A callback that reverses the action. It may also name `result`.
        context_key: The key under which later steps find the result in the context.
        provides: The keys that the action adds to the `ActionContext` that it takes.
        version: Change it when the behaviour changes and the signature does not. Older plans are then refused.
        show_result: False keeps the result out of the dialogue, and so from the model.
        always_visible: Tool search never leaves it out.
        return_direct: An agent ends its loop with this result.
    """

    def mark(target: Any) -> Any:
        if isinstance(target, staticmethod | classmethod):
            return type(target)(mark(target.__func__))
        if not callable(target):
            raise UsageError(f"@action takes keywords only. Write @action(name={target!r}).")
        label = name or getattr(target, "__name__", repr(target))
        earlier = declaration_of(target) or Declaration()
        # An action that is declared again keeps its earlier options, such as approval, unless they are given.
        checked = checked_options(label, {**earlier.options, **options})
        scope = {**earlier.scope, **_local_names(target)}
        return declare(
            target, Declaration(name or earlier.name, description or earlier.description, checked, scope)
        )

    return mark if function is None else mark(function)
