"""From the APP of a command line to an `App`."""

import dataclasses
import importlib
import importlib.util
import inspect
import itertools
import os
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from argi_actions import scenarios
from argi_actions.cli._temporal_url import records_url
from argi_actions.conversation import App
from argi_actions.errors import ArgiError, UsageError
from argi_actions.planning import Planner
from argi_actions.tools import Tool, ToolRegistry
from argi_actions.tools._action import declaration_of

_OPENAPI_SUFFIXES = (".json", ".yaml", ".yml")
_USUAL_NAMES = ("create_app", "app", "planner", "registry", "actions")
_NAMED_PARAMETERS = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def scenario_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(scenarios.__path__) if module.ispkg]


def load_app(spec: str, store_url: str = "memory://", *, base_url: str | None = None) -> App:
    """The app that `spec` names: a scenario, `module`, `file.py`, either with `:object`, or an OpenAPI file.

    A factory that has a parameter `store_url` is given it, so that it can keep its own data as long.
    """
    # "shop.json" may also be a module, so only a file or a URL option makes it a spec.
    if spec.lower().endswith(_OPENAPI_SUFFIXES) and (base_url or Path(spec).expanduser().is_file()):
        return _openapi_app(spec, base_url)
    if base_url:
        raise UsageError(
            "--base-url goes with an OpenAPI file, such as openapi.json. For a model's URL, set ARGI_BASE_URL."
        )
    where, _, name = spec.rpartition(":")
    if not where or not all(part.isidentifier() for part in name.split(".")) or name.endswith(".py"):
        where, name = spec, ""
    # What a module prints as it loads must not end up in the output of --json.
    with _explained(spec), redirect_stdout(sys.stderr):
        # In `shopping:app`, the user's own shopping.py comes before the scenario.
        module = _import(f"{where}.py" if name and Path(f"{where}.py").is_file() else where)
        found = _attribute(module, name, where) if name else _usual_object(module, where)
        app = _as_app(found, spec, records_url(store_url))
    label = Path(where).stem if where.endswith(".py") else where
    return dataclasses.replace(app, name=label) if app.name == App.name else app


def _openapi_app(spec: str, base_url: str | None) -> App:
    from argi_actions.adapters.openapi import import_tools

    if not (base_url := base_url or os.environ.get("ARGI_OPENAPI_URL")):
        raise UsageError(
            f"Say where the API of {spec} is, with --base-url or ARGI_OPENAPI_URL. Its own servers are never used."
        )
    authorization = os.environ.get("ARGI_OPENAPI_AUTHORIZATION")
    tools = import_tools(
        spec, base_url=base_url, headers={"Authorization": authorization} if authorization else {}
    )
    return App(tools, name=Path(spec).stem, planner_options={"lookups": True})


@contextmanager
def _explained(spec: str) -> Iterator[None]:
    """Turns a failure of the app's own code into one line that says where it happened."""
    try:
        yield
    except ArgiError:
        raise
    except ModuleNotFoundError as error:
        raise UsageError(f"{spec} imports {error.name!r}, which is not installed. Install it.") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[1]), "<")
        frame = next((f for f in reversed(frames) if not f.filename.startswith(libraries)), frames[-1])
        place = (
            "" if isinstance(error, SyntaxError) else f" ({Path(frame.filename).name}, line {frame.lineno})"
        )
        raise UsageError(
            f"{spec} failed as it was loaded. {type(error).__name__}: {error}{place}. "
            "Set ARGI_DEBUG=1 to see the traceback."
        ) from error


def _import(where: str) -> ModuleType:
    if where in scenario_names():
        return importlib.import_module(f"{scenarios.__name__}.{where}")
    if where.endswith(".py"):
        return _import_file(Path(where).expanduser())
    _look_in(Path.cwd())
    if all(part.isidentifier() for part in where.split(".")):
        try:
            return importlib.import_module(where)
        except ModuleNotFoundError as error:
            if not f"{where}.".startswith(f"{error.name}."):
                raise
    raise UsageError(
        f"There is no scenario or module {where!r}. Give a scenario ({', '.join(scenario_names())}), "
        "module:object or file.py:object."
    )


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"There is no file {path.absolute()}. Check the path.")
    path = path.resolve()
    packages = list(itertools.takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents))
    if packages and b"from ." in path.read_bytes():
        # Relative imports work only under the package's own name.
        _look_in(packages[-1].parent)
        parts = path.with_suffix("").relative_to(packages[-1].parent).parts
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    _look_in(path.parent)
    loaded = sys.modules.get(path.stem)
    if loaded and getattr(loaded, "__file__", None) == str(path):
        return loaded
    # A file called json.py must not take the place of the json module.
    name = f"argi_app_{path.stem}" if loaded else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _attribute(module: ModuleType, name: str, where: str) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            known = ", ".join(key for key, value in vars(module).items() if _has_actions(value))
            raise UsageError(f"{where} has no {name!r}. Its objects with actions are: {known or 'none'}.")
        found = getattr(found, part)
    return found


def _has_actions(value: Any) -> bool:
    if isinstance(value, App | Planner | ToolRegistry | Tool) or declaration_of(value):
        return True
    if isinstance(value, list | tuple):
        return any(map(_has_actions, value))
    kind = value if inspect.isclass(value) else type(value)
    return any(declaration_of(member) for base in kind.__mro__ for member in vars(base).values())


def _usual_object(module: ModuleType, where: str) -> Any:
    """What a module means when no object is named: its app, its planner, or else all of its actions."""
    members = vars(module)
    for name in _USUAL_NAMES:
        if name in members and (name == "create_app" or _has_actions(members[name])):
            return members[name]
    found = {name: value for name, value in members.items() if _has_actions(value)}
    for kind in (App, Planner, ToolRegistry):
        names = [name for name, value in found.items() if isinstance(value, kind)]
        if len(names) > 1:
            raise UsageError(f"{where} has {' and '.join(names)}. Choose one, as in {where}:{names[0]}.")
        if names:
            return found[names[0]]
    sources = {id(value): value for value in found.values() if not isinstance(value, list | tuple)}.values()
    # A class is left out where the module has an instance of it, or a subclass.
    covered = {base for s in sources for base in (s.__mro__[1:] if inspect.isclass(s) else type(s).__mro__)}
    if not sources:
        raise UsageError(f"There are no actions in {where}. Mark its functions with @action.")
    return [source for source in sources if not (inspect.isclass(source) and source in covered)]


def _as_app(found: Any, spec: str, store_url: str) -> App:
    # A function that is not an action is a factory.
    if inspect.isclass(found) or (inspect.isroutine(found) and not declaration_of(found)):
        found = _made(found, spec, store_url)
    if isinstance(found, list | tuple):
        found = [_made(each, spec, store_url) if inspect.isclass(each) else each for each in found]
    return App.of(found)


def _made(factory: Any, spec: str, store_url: str) -> Any:
    parameters = [p for p in inspect.signature(factory).parameters.values() if p.kind in _NAMED_PARAMETERS]
    if needed := [p.name for p in parameters if p.default is p.empty and p.name != "store_url"]:
        remedy = (
            "Name an instance of it" if inspect.isclass(factory) else "If it is an action, mark it @action"
        )
        raise UsageError(
            f"{spec}: {factory.__name__}() needs {needed[0]!r}. {remedy}, or give that a default."
        )
    return factory(**{p.name: store_url for p in parameters if p.name == "store_url"})
