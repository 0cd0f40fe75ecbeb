"""Gathers what a model is told for one request: the actions to show, their choices, and the look-ups."""

from collections.abc import Collection, Iterable, Sequence

from argi_actions.chat import Message
from argi_actions.planning import _shortlist as shortlist
from argi_actions.planning._checker import Checker
from argi_actions.planning._drafter import DraftRequest
from argi_actions.planning._lookups import LookUps
from argi_actions.planning._prompt import Briefing, Contributor, Persona, PromptWriter
from argi_actions.planning._templates import today_line
from argi_actions.planning._tiers import MakeRequest
from argi_actions.plans import Limits
from argi_actions.tools import KeywordSearch, Tool, ToolRegistry, ToolSearch
from argi_actions.tools._runtime import ToolRuntime


class Briefer:
    """Briefs the models of one planner.

    `aid_lookups` names the look-ups that parameters' types brought. `reads_are_lookups` is `lookups=True`.
    """

    def __init__(
        self,
        registry: ToolRegistry,
        search: ToolSearch | None,
        runtime: ToolRuntime,
        persona: Persona | str | None,
        contributors: Iterable[Contributor],
        limits: Limits,
        *,
        aid_lookups: Collection[str],
        reads_are_lookups: bool,
    ) -> None:
        self._runtime = runtime
        self._aid_lookups = aid_lookups
        self._reads_are_lookups = reads_are_lookups
        self._search_is_chosen = search is not None
        if search is None and len(registry) > shortlist.SHOW_ALL_UP_TO:
            search = KeywordSearch(registry)
        self._shortlister = None if search is None else shortlist.Shortlister(search, registry)
        self._writer = PromptWriter(
            persona, contributors, limits, tools_are_fixed=not (runtime.policy or self._shortlister)
        )

    @property
    def may_shortlist(self) -> bool:
        return self._shortlister is not None

    def shortlister_for(self, checker: Checker) -> shortlist.Shortlister | None:
        """A policy may leave few enough tools to show them all."""
        needed = self._search_is_chosen or len(checker.tools) > shortlist.SHOW_ALL_UP_TO
        return self._shortlister if needed else None

    async def shown(self, checker: Checker, limit: int, hint: str = "") -> list[Tool]:
        if (shortlister := self.shortlister_for(checker)) is None:
            return list(checker.tools.values())
        return await shortlister.pick(checker.request, checker.tools, checker.dialogue, limit, hint)

    async def prepare(self, checker: Checker, shown: list[Tool]) -> tuple[Briefing, MakeRequest]:
        """What the model is told, and what makes each attempt's request, with a fresh budget of look-ups."""
        lookups, search = list(checker.programs.lookups.values()), None
        shortlister = self.shortlister_for(checker)
        if shortlister and self._reads_are_lookups:
            lookups = [tool for tool in lookups if tool in shown or tool.name in self._aid_lookups]
        if shortlister and all(tool.name != shortlist.TOOL_SEARCH for tool in lookups):
            search = shortlist.tool_search(
                shortlister.search, checker.tools.values(), checker.dialogue.found_tools
            )
        choices, context = await checker.choices_to_show(shown), checker.context
        offered, now = [*lookups, search] if search else lookups, context.now
        briefing = Briefing(
            self._writer,
            checker.request,
            shown,
            offered,
            checker.dialogue,
            choices,
            await self._writer.contributions(checker.request, shown, checker.context),
            searchable=checker.tools if shortlister else {},
            references=[tool for tool in offered if tool is search or tool.name in self._aid_lookups],
            today=today_line(context),
            files=checker.files,
        )

        def for_attempt(feedback: Sequence[Message]) -> DraftRequest:
            return DraftRequest(
                checker.request,
                shown,
                checker.dialogue,
                choices,
                feedback,
                lookups=LookUps(lookups, search, self._runtime, context, checker.limits.lookups)
                if offered
                else None,
                now=now,
                locale=context.locale,
                files=(*checker.dialogue.files, *checker.files),
            )

        return briefing, for_attempt
