"""`argi eval`."""

import dataclasses
import functools
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from argi_actions import scenarios
from argi_actions._text import printable
from argi_actions.chat import ChatClient, open_model
from argi_actions.cli._display import Screen
from argi_actions.cli._loading import load_app, scenario_names
from argi_actions.cli._options import APP_HELP, JsonOption, chosen_model
from argi_actions.conversation import App
from argi_actions.errors import ArgiError, UsageError
from argi_actions.evals import Case, Price, Report, evaluate, read_bfcl, read_cases
from argi_actions.evals._runner import name_of, own_tiers
from argi_actions.evals._scores import Verdict
from argi_actions.evals._tiers import THEN
from argi_actions.evals._wording import percent
from argi_actions.planning import Tier
from argi_actions.planning._planner import Model
from argi_actions.testing._recording import NotRecorded, RecordedClient

_BFCL = "bfcl"


def _option(*names: str, help: str, metavar: str = "N", **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **more)


def command(
    spec: Annotated[str, typer.Argument(metavar="APP", help=f"{APP_HELP} Or bfcl, for BFCL's files.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[CASES]", help="YAML or JSON Lines. A scenario has its own.")
    ] = None,
    model: Annotated[
        list[str] | None,
        _option("--model", "-m", metavar="MODEL", help="Once for each model to compare. A+B means tiers."),
    ] = None,
    price: Annotated[
        list[str] | None,
        _option(
            metavar="MODEL=IN/OUT", help="The cost of a million tokens. A third figure is for cached input."
        ),
    ] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Also score each chat model with plain tool calling.")
    ] = False,
    ask_inferred: Annotated[
        bool, typer.Option("--ask-inferred", help="Plan with ask_inferred, which asks about guessed values.")
    ] = False,
    repeats: Annotated[int, _option(min=1, help="How often each case is tried.")] = 1,
    concurrency: Annotated[int, _option(min=1, help="How many cases are planned at once.")] = 4,
    attempts: Annotated[int | None, _option(min=1, help="Each model's attempts at a request.")] = None,
    limit: Annotated[int | None, _option(min=1, help="Try only this many cases, evenly spread.")] = None,
    min_exact: Annotated[
        str | None, _option(metavar="SHARE", help="Exit with 1 if a model has fewer exact plans: 0.9 or 90%.")
    ] = None,
    max_wrong_ready: Annotated[
        str | None, _option(metavar="SHARE", help="Exit with 1 if a model has more wrong yet READY plans.")
    ] = None,
    record: Annotated[
        Path | None, _option(metavar="FOLDER", help="Keep the replies, and reuse those kept.")
    ] = None,
    replay: Annotated[
        Path | None, _option(metavar="FOLDER", help="Use kept replies, and call no model.")
    ] = None,
    html: Annotated[Path | None, _option(metavar="FILE", help="Also write the report as one page.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score models on an app's cases. No action is run."""
    # Whatever can be refused is refused before a model is paid.
    floor, ceiling = _share(min_exact, "--min-exact", 0), _share(max_wrong_ready, "--max-wrong-ready", 1)
    prices = dict(map(_price, price or ()))
    if record and replay:
        raise UsageError("Give --record or --replay, and not both.")
    if html and (html.is_dir() or not os.access(html if html.exists() else html.parent, os.W_OK)):
        raise UsageError(f"The report cannot be written to {html}. Name a file in a folder that exists.")
    if html and html.suffix.lower() in (".yaml", ".yml", ".json", ".jsonl", ".py"):
        raise UsageError(
            f"--html takes the page to write, and would overwrite {html}. Try --html report.html."
        )
    app, cases = _load(spec, file)
    if limit and limit < len(cases):
        cases = [cases[at * len(cases) // limit] for at in range(limit)]
    options = ({"max_attempts": 1} if attempts else {}) | ({"ask_inferred": True} if ask_inferred else {})
    app = _with_options(app, options)
    cases = [dataclasses.replace(c, app=_with_options(c.app, options)) if c.app else c for c in cases]
    reuses = replay or (record and any(record.glob("*.jsonl")))
    try:
        models = _Models(app, attempts, record or replay, bool(record)).named(model or [])
        with _progress(list(models), len(cases) * repeats) as advance, redirect_stdout(sys.stderr):
            report = evaluate(
                app,
                cases,
                models,
                repeats=repeats,
                concurrency=concurrency,
                prices=prices,
                baseline=baseline,
                on_trial=advance,
            )
    except NotRecorded as error:
        print(f"argi: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    if reuses:
        report = dataclasses.replace(
            report,
            notes=[*report.notes, "Recorded replies were replayed, so latency is not the models' own."],
        )
    if as_json:
        print(report.to_json())
    else:
        Screen().console.print(report)
    if html:
        html.write_text(report.to_html(), encoding="utf-8")
        print(f"Wrote {printable(str(html))}", file=sys.stderr)
    if misses := list(_misses(report, floor, ceiling)):
        raise ArgiError(" ".join(misses))


def _with_options(app: App, options: Mapping[str, object]) -> App:
    return dataclasses.replace(app, planner_options={**app.planner_options, **options})


def _load(spec: str, file: Path | None) -> tuple[App, list[Case]]:
    if file is None and spec in scenario_names():
        file = Path(scenarios.__path__[0], spec, "cases.yaml")
    if file is None:
        what = "BFCL's file or folder" if spec == _BFCL else "a YAML or JSON Lines file"
        raise UsageError(f"Name the cases after the app: argi eval APP CASES, where CASES is {what}.")
    return (App([]), read_bfcl(file)) if spec == _BFCL else (load_app(spec), read_cases(file))


def _share(given: str | None, option: str, default: float) -> float:
    try:
        share = default if given is None else float(given.removesuffix("%")) / (100 if "%" in given else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise UsageError(f"{option} is a share, such as 0.9 or 90%, not {given!r}.")
    return share


def _price(given: str) -> tuple[str, Price]:
    name, _, amounts = given.rpartition("=")
    try:
        return name.strip(), Price(*map(float, amounts.replace("$", "").split("/")))
    except (TypeError, ValueError):
        raise UsageError(
            f"{given!r} is not a price. Write the cost of a million tokens in and out: openai:gpt-5=1.25/10"
        ) from None


class _Models:
    """Opens each model once. With a `folder`, each chat model has its recording there."""

    def __init__(self, app: App, attempts: int | None, folder: Path | None, record: bool) -> None:
        self._app, self._attempts, self._folder, self._record = app, attempts, folder, record
        self._clients: dict[str, Any] = {}

    def named(self, given: Sequence[str]) -> dict[str, list[Model]]:
        given = given or list(filter(None, [os.environ.get("ARGI_MODEL")]))
        entrants: list[Sequence[Model]] = [[name.strip() for name in each.split(THEN)] for each in given]
        if len({tuple(tiers) for tiers in entrants}) < len(entrants):
            raise UsageError("A model is named twice. To try each case more often, use --repeats.")
        providers = {str(name).partition(":")[0].partition("-")[0] for tiers in entrants for name in tiers}
        if (
            len(providers - {"local"}) > 1
            and os.environ.get("ARGI_API_KEY")
            and not os.environ.get("ARGI_BASE_URL")
        ):
            raise UsageError(
                "ARGI_API_KEY would go to several providers. Unset it, and set each one's own, such as OPENAI_API_KEY."
            )
        if not entrants:
            # The app's fallbacks are its own affair: ARGI_API_KEY is not for them.
            first, *rest = own_tiers(self._app)
            label = THEN.join(map(name_of, [first, *rest]))
            return {label: [self._tier(first), *(self._tier(each, from_environment=False) for each in rest)]}
        labelled = {THEN.join(map(name_of, tiers)): tiers for tiers in entrants}
        return {label: [self._tier(each) for each in tiers] for label, tiers in labelled.items()}

    def _tier(self, model: Model, from_environment: bool = True) -> Model:
        tier = model if isinstance(model, Tier) else Tier(model)
        return dataclasses.replace(
            tier,
            model=self._client(tier.model, from_environment),
            max_attempts=self._attempts or tier.max_attempts,
        )

    def _client(self, model: Any, from_environment: bool) -> Any:
        if not isinstance(model, str):
            return self._open(model, from_environment)
        if model not in self._clients:
            self._clients[model] = self._open(model, from_environment)
        return self._clients[model]

    def _open(self, model: Any, from_environment: bool) -> Any:
        name = name_of(model)
        path = self._folder and self._folder / f"{quote(name.replace(':', '@'), safe='@')}.jsonl"
        is_embedded = name.partition(":")[0] == "local" or not isinstance(model, str | ChatClient)
        if path and not self._record and not is_embedded:
            return RecordedClient(path, record=False)
        if isinstance(model, str):
            model = chosen_model(self._app, model) if from_environment else open_model(model)
        return RecordedClient(path, model, record=True) if path and isinstance(model, ChatClient) else model


@contextmanager
def _progress(models: Sequence[str], trials: int) -> Iterator[Any]:
    """A bar for each model on standard error, if that is a terminal. Gives what moves them."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        bar_of = functools.cache(lambda model: bars.add_task(printable(model), total=trials))
        for model in models:
            bar_of(model)
        yield lambda model, _: bars.advance(bar_of(model))


def _misses(report: Report, floor: float, ceiling: float) -> Iterator[str]:
    for score in report.scores:
        if score.is_baseline:
            continue
        exact, wrong = score.exact.value, score.wrong_ready.value
        if score.count(Verdict.MODEL_FAILED) == len(score.trials):
            yield f"{score.model} never replied."
        # 29 of 100 must reach 29%, whatever floats make of each.
        elif exact < floor - 1e-9:
            yield f"{score.model} has {percent(exact)} exact plans, and --min-exact is {percent(floor)}."
        if wrong > ceiling + 1e-9:
            yield f"{score.model} has {percent(wrong)} wrong yet READY, and --max-wrong-ready is {percent(ceiling)}."
