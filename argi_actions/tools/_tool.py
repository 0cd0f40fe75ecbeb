"""`Tool`: a function with a schema, in no framework's terms."""

import copy
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, Unpack

from argi_actions._json import Inexact, to_data
from argi_actions._options import as_list
from argi_actions.errors import UsageError
from argi_actions.tools._action import Declaration, OptionArguments, Options, checked_options, declaration_of
from argi_actions.tools._annotations import EMPTY, bind_call, instance_of, name_of
from argi_actions.tools._callback import Callback
from argi_actions.tools._coerce import Problem
from argi_actions.tools._context import ActionContext, MissingContext
from argi_actions.tools._fingerprint import fingerprint
from argi_actions.tools._masking import NOTHING_TO_MASK, Masker, also_masked
from argi_actions.tools._parameter import Parameter
from argi_actions.tools._results import inexact_parts
from argi_actions.tools._schema import Schema, check_keywords, object_members, object_schema, self_contained
from argi_actions.tools._signature import Signature, read_injected, read_signature
from argi_actions.tools._summary import read_summary
from argi_actions.tools._validators import SchemaValidator, with_defaults

_NAME = re.compile(r"[\w][\w.:/-]{0,127}")
_ACROSS_ARGUMENTS = frozenset({"anyOf", "oneOf", "allOf", "not", "if", "dependentRequired", "minProperties"})


class Tool(Options):
    """What a model may propose and the runtime may call. Its options are attributes: `tool.read_only`.

    Make one by registering an `@action`, or with `Tool.from_schema`.
    """

    #: False for a tool that only runs other tools. Each of those then gets a scope of its own.
    _enters_scope = True

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Schema,
        function: Callable[..., Any],
        signature: Signature,
        returns: Schema | None,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(**checked_options(name, options))
        self.name = _checked_name(name)
        self.description = description
        self.parameters = parameters
        self.returns = returns
        self.params = signature.params
        #: The names of the parameters whose values are masked.
        self.sensitive = tuple(p.name for p in self.params.values() if p.sensitive)
        self._function = function
        self._signature = signature
        self.callbacks: dict[str, Callback] = {
            role: Callback(
                callback,
                f"Action {name!r}: its {role}",
                offered=[*self.params, *(["result"] if role == "undo" else [])],
                injected=signature.injected,
                instance=instance_of(function),
            )
            for role, callback in (("approval", self.approval), ("quote", self.quote), ("undo", self.undo))
            if callable(callback)
        }
        self._own_wording = read_summary(
            self.summary, name, list(self.params), injected=signature.injected, instance=instance_of(function)
        )
        for request, args in self.examples.items():
            if unknown := [key for key in args if self.parameter(key) is None]:
                raise UsageError(
                    f"Action {name!r}: the example {request!r} gives {unknown[0]!r}, which is not a parameter. "
                    f"The parameters are: {', '.join(self.params) or 'none'}."
                )

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> Self:
        """The tool for an action or a plain callable."""
        declared = declaration_of(function) or Declaration()
        name = declared.name or name_of(function)
        signature = read_signature(function, name)
        params = signature.params.values()
        parameters = object_schema({p.name: p.schema for p in params}, [p.name for p in params if p.required])
        returns = signature.result.validator.output_schema if signature.result.validator else None
        description = declared.description or signature.description
        return cls(name, description, parameters, function, signature, returns, declared.options)

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        fn: Callable[..., Any],
        *,
        returns: Mapping[str, Any] | None = None,
        grounded: Iterable[str] = (),
        sensitive: Iterable[str] = (),
        **options: Unpack[OptionArguments],
    ) -> Self:
        """A tool declared by a JSON Schema.

        Args:
            name: What the model calls it.
            description: What the model is told that it does.
            parameters: The JSON Schema of its arguments, with `"type": "object"`.
            fn: Called as `fn(**args)`, with only the arguments given. Like an action, it may also take the context.
            returns: The JSON Schema of its result, against which references are checked.
            grounded: The parameters whose values must be in the user's words, or come from a result.
            sensitive: The parameters whose values are masked, as with `Param(sensitive=True)`.
            **options: Those of `action`.
        """
        if not isinstance(parameters, Mapping) or parameters.get("type", "object") != "object":
            raise UsageError(f'Tool {name!r}: parameters must be a JSON Schema with "type": "object".')
        if not callable(fn):
            raise UsageError(f"Tool {name!r}: fn must be a function, not {fn!r}.")
        declared = to_data(parameters)
        root = self_contained(declared, declared)
        check_keywords(root, f"Tool {name!r}")
        members, required = object_members(root)
        injected = {key: injection for key, injection in read_injected(fn).items() if key not in members}
        signature = Signature(injected=injected, from_schema=True)
        for key, member in members.items():
            schema = self_contained(member, root)
            signature.params[key] = Parameter(key, schema, key in required, SchemaValidator(schema))
        for mark, keys in (("grounded", grounded), ("sensitive", sensitive)):
            for key in as_list(keys):
                if key not in members:
                    raise UsageError(
                        f"Tool {name!r}: {mark} names {key!r}. The parameters are: {', '.join(members) or 'none'}."
                    )
                setattr(signature.params[key], mark, True)
        result = None if returns is None else self_contained(to_data(returns), to_data(returns))
        return cls(name, description or "", declared, fn, signature, result, options)

    def renamed(self, name: str) -> Self:
        """The same tool under another name."""
        renamed = copy.copy(self)
        renamed.name = _checked_name(name)
        vars(renamed).pop("fingerprint", None)
        return renamed

    def _calling(self, function: Callable[..., Any]) -> Self:
        """The same tool, run by another function with the same signature."""
        twin = copy.copy(self)
        twin._function = function
        return twin

    def parameter(self, name: str) -> Parameter | None:
        """The parameter for an argument's name. A declared schema may allow names that it does not list."""
        if name in self.params:
            return self.params[name]
        others = _unlisted_schema(self.parameters)
        if others is False or name in self._signature.injected:
            return None
        schema = self_contained(others, self.parameters)
        return Parameter(name, schema, False, SchemaValidator(schema))

    def check_together(self, args: Mapping[str, Any]) -> list[Problem]:
        """Check the rules of a declared schema that span several arguments, such as "one of these two"."""
        if self.parameters.keys().isdisjoint(_ACROSS_ARGUMENTS | {"patternProperties"}):
            return []
        return SchemaValidator(self_contained(self.parameters, self.parameters)).validate(dict(args))[1]

    def _with_defaults(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Validated arguments, plus the function's defaults for the others."""
        defaults = self._signature.defaults
        return {**{name: make() for name, make in defaults.items() if name not in values}, **values}

    def _prepare_call(self, values: Mapping[str, Any], context: ActionContext) -> "functools.partial[Any]":
        """The call, ready to make. Only the tool runtime makes it."""
        try:
            injected = {name: injection.take(context) for name, injection in self._signature.injected.items()}
        except KeyError as error:
            raise MissingContext(
                f"{self.name} needs the context key {error}. Pass it in context=, or yield it from the scope."
            ) from None
        return bind_call(self._function, self._signature.by_position, {**values, **injected})

    def _masker(self, args: Mapping[str, Any]) -> Masker:
        """Masks the sensitive ones of these JSON arguments, and what they repeat of other calls'."""
        if (others := also_masked.get()) or self.sensitive:
            return Masker([*map(args.get, self.sensitive), *others])
        return NOTHING_TO_MASK

    def dump_result(self, value: Any) -> Any:
        """A result as JSON data. Raises `ValueError` if it has no such form."""
        return self._signature.result.dump(value)

    def inexact_parts(self, value: Any, data: Any) -> list[Inexact]:
        """The parts of a result that `data`, its JSON form, does not carry exactly, such as a secret."""
        return inexact_parts(value, data)

    def load_result(self, data: Any) -> Any:
        """A stored result in its declared type, or as JSON if it no longer fits that."""
        return self._signature.result.load(data)

    def result_problems(self, data: Any) -> list[Problem]:
        """How JSON data falls short of the declared return type."""
        validator = self._signature.result.validator
        return validator.validate(data)[1] if validator else []

    @property
    def unstorable_result(self) -> str | None:
        """The name of the declared return type, if it has no JSON form. No step can refer to such a result."""
        return self._signature.result.unstorable

    def typed_args(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """JSON arguments as the function would get them. One that is not valid, or not known yet, stays JSON."""
        typed = dict(args)
        for name, given in args.items():
            parameter = self.parameter(name)
            if parameter and not (checked := parameter.check(given, computed=True)).problems:
                typed[name] = checked.value
        return typed

    def shown_args(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """JSON arguments for an approver to read: with the defaults of their fields, other than None."""
        return with_defaults(dict(args), self.typed_args(args), only_made=False)  # type: ignore[no-any-return]

    @functools.cached_property
    def _binds_alike(self) -> bool:
        """Whether a step that was bound to this tool is sure to bind again, and come out the same."""
        return all(p.validator.is_pure and not (p.live_choices or p.sensitive) for p in self.params.values())

    @functools.cached_property
    def takes_whole_context(self) -> bool:
        """Whether the function takes the `ActionContext` itself, and so may read or add any key."""
        return any(injection.key is None for injection in self._signature.injected.values())

    @functools.cached_property
    def context_needs(self) -> dict[str, bool]:
        """Each context key that the tool or its callbacks read, and whether a call requires it."""
        callbacks = [
            *self.callbacks.values(),
            *(p.live_choices for p in self.params.values() if p.live_choices),
        ]
        needs: dict[str, bool] = {}
        sources: list[Signature | Callback] = [self._signature, *callbacks]
        for source in sources:
            for injection in source.injected.values():
                if injection.key is not None:
                    required = injection.default is EMPTY and source is not self.callbacks.get("undo")
                    needs[injection.key] = needs.get(injection.key, False) or required
        return needs

    @property
    def context_gives(self) -> tuple[str, ...]:
        """The context keys that the tool declares that it adds."""
        return (*self.provides, self.context_key) if self.context_key else self.provides

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the name, description, parameters, safety options or `version`."""
        # Stored fingerprints of tools declared by a schema do not cover their context parameters.
        injected = {} if self._signature.from_schema else self._signature.injected
        return fingerprint(
            self.parameters,
            {
                "name": self.name,
                "description": " ".join(self.description.split()),
                "version": self.version,
                "read_only": self.read_only,
                "idempotent": self.idempotent,
                "approval": ["computed"] if callable(self.approval) else self.approval,
                "quote": self.quote is not None,
                "undo": self.undo is not None,
                "grounded": sorted(p.name for p in self.params.values() if p.grounded),
                "reads": {name: injection.key for name, injection in injected.items()},
                "gives": sorted(self.context_gives),
                # Only where it is set, so that the stored fingerprints of other tools still match.
                **({"untrusted": True} if self.untrusted else {}),
            },
        )

    def __repr__(self) -> str:
        return f"Tool({self.name}({', '.join(self.params)}))"


def takes_unlisted_arguments(tool: Tool) -> bool:
    return _unlisted_schema(tool.parameters) is not False


def _unlisted_schema(parameters: Schema) -> Any:
    return parameters.get("additionalProperties", "patternProperties" in parameters)


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name an action. Use up to 128 letters, digits and _ . : / -, "
            "as in action(name='add_item')."
        )
    return name
