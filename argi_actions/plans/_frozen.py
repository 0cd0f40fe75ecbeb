"""JSON containers that cannot be changed, and still compare and serialise as plain ones."""

from typing import Any, NoReturn


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("A plan is frozen. planner.revise(plan, ...) gives a changed copy that is checked again.")


class FrozenDict(dict[str, object]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        # A copy is the caller's own, so it is an ordinary dict.
        return dict, (dict(self),)


class FrozenList(list[object]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return list, (list(self),)


_SCALARS = frozenset({str, int, float, bool, type(None)})
_ALREADY_FROZEN = _SCALARS | {FrozenDict, FrozenList}


def freeze(value: object) -> object:
    if type(value) in _ALREADY_FROZEN:
        return value
    if isinstance(value, dict):
        is_flat = not value or _ALREADY_FROZEN.issuperset(map(type, value.values()))
        return FrozenDict(value if is_flat else zip(value, map(freeze, value.values()), strict=True))
    return FrozenList(map(freeze, value)) if isinstance(value, (list, tuple)) else value


def thaw(value: object) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return {key: thaw(member) for key, member in value.items()}
    return [thaw(member) for member in value] if isinstance(value, (list, tuple)) else value
