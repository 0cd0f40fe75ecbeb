"""What is wrong with a value, in words that can be translated."""

from argi_actions._text import quoted
from argi_actions.language._text import Phrase, Text
from argi_actions.language._values import value_text
from argi_actions.tools._coerce import Problem

_MISSING = Phrase("problem.missing", "{name} is missing")
_OWN_WORDS = Phrase("problem.own_words", "{name}: {problem} (got {value})")
_INVALID = Phrase("problem.invalid", "{name} cannot be {value}")
_ABOVE = Phrase("problem.above", "{name} must be greater than {limit} (got {value})")
_BELOW = Phrase("problem.below", "{name} must be less than {limit} (got {value})")
_MULTIPLE = Phrase("problem.multiple", "{name} must be a multiple of {limit} (got {value})")
_SHORT = Phrase(
    "problem.too_short",
    "{name} must have at least {count} character (got {value})",
    "{name} must have at least {count} characters (got {value})",
)
_LONG = Phrase(
    "problem.too_long",
    "{name} must have at most {count} character (got {value})",
    "{name} must have at most {count} characters (got {value})",
)
_FEW = Phrase(
    "problem.too_few",
    "{name} must have at least {count} item (got {value})",
    "{name} must have at least {count} items (got {value})",
)
_MANY = Phrase(
    "problem.too_many",
    "{name} must have at most {count} item (got {value})",
    "{name} must have at most {count} items (got {value})",
)
_PAST = Phrase("problem.past", "{name} must be in the past (got {value})")
_FUTURE = Phrase("problem.future", "{name} must be in the future (got {value})")

#: By `Problem.rule`: the type of a pydantic error, a JSON Schema keyword, or a JSON type.
_BY_RULE = {
    "greater_than": _ABOVE,
    "exclusiveMinimum": _ABOVE,
    "less_than": _BELOW,
    "exclusiveMaximum": _BELOW,
    "greater_than_equal": Phrase(
        "problem.not_below", "{name} must be greater than or equal to {limit} (got {value})"
    ),
    "less_than_equal": Phrase(
        "problem.not_above", "{name} must be less than or equal to {limit} (got {value})"
    ),
    "minimum": Phrase("problem.minimum", "{name} must be at least {limit} (got {value})"),
    "maximum": Phrase("problem.maximum", "{name} must be at most {limit} (got {value})"),
    "multiple_of": _MULTIPLE,
    "multipleOf": _MULTIPLE,
    "string_too_short": _SHORT,
    "minLength": _SHORT,
    "string_too_long": _LONG,
    "maxLength": _LONG,
    "too_short": _FEW,
    "minItems": _FEW,
    "too_long": _MANY,
    "maxItems": _MANY,
    "date_past": _PAST,
    "datetime_past": _PAST,
    "date_future": _FUTURE,
    "datetime_future": _FUTURE,
    "decimal_max_places": Phrase(
        "problem.places",
        "{name} must have no more than {count} decimal place (got {value})",
        "{name} must have no more than {count} decimal places (got {value})",
    ),
    "uniqueItems": Phrase("problem.repeats", "{name} must not repeat an item (got {value})"),
    "one_of": Phrase("problem.one_of", "{name} must be one of {limit} (got {value})"),
    "integer": Phrase("problem.integer", "{name} must be a whole number (got {value})"),
    "number": Phrase("problem.number", "{name} must be a number (got {value})"),
    "boolean": Phrase("problem.boolean", "{name} must be true or false (got {value})"),
}


def describe_problem(name: str, problem: Problem) -> str:
    """One line of English that says where a value is wrong, and how."""
    where = ".".join(map(str, (name, *problem.path)))
    if problem.kind == "missing":
        return _MISSING(name=where)
    if problem.code != "invalid_argument":
        return f"{where}: {problem.message}"
    joint = " " if problem.message.startswith(("must ", "is ", "could ")) else ": "
    english = f"{where}{joint}{problem.message} (got {quoted(problem.value)})"
    value = value_text(problem.value, quoted(problem.value))
    if phrase := _BY_RULE.get(problem.rule):
        count = problem.limit if isinstance(problem.limit, int) else 0
        coded = phrase(name=where, value=value, limit=problem.limit, count=count)
    elif problem.rule == "own_words" and joint == ": ":
        coded = _OWN_WORDS(name=where, problem=problem.message, value=value)
    else:
        return english
    return Text(english, coded.code, coded.values)


def problem_for_user(name: str, problem: Problem, language: str) -> str:
    """As `describe_problem`. What only English can say in detail is said briefly in another language."""
    described = describe_problem(name, problem)
    if isinstance(described, Text) or language == "en" or problem.rule == "own_words":
        return described
    return _INVALID(name=".".join(map(str, (name, *problem.path))), value=quoted(problem.value))
