"""Evaluating a program's lines: assignments, `if` and `for`."""

import ast
from abc import abstractmethod
from collections.abc import Sequence

from argi_actions.programs import _later as later
from argi_actions.programs._errors import ProgramError, Waiting
from argi_actions.programs._expressions import ONLY_INSIDE, WAITING, Expressions
from argi_actions.programs._later import StandIn
from argi_actions.programs._values import Value


class Statements(Expressions):
    @abstractmethod
    def goes_on_past(self, statement: ast.stmt) -> bool:
        """Whether to evaluate the lines after one that waits."""

    def run(self, statements: Sequence[ast.stmt]) -> None:
        waits = False
        for at, statement in enumerate(statements):
            try:
                self._execute(statement)
            except Waiting:
                waits, goes_on = True, self.goes_on_past(statement)
                for skipped in [statement] if goes_on else statements[at:]:
                    self.variables |= dict.fromkeys(self._assigned_in(skipped), WAITING)
                if not goes_on:
                    break
            except ProgramError as error:
                error.line = error.line or statement.lineno
                raise
        if waits:
            raise Waiting

    def _execute(self, statement: ast.stmt) -> None:
        self.meter.spend()
        match statement:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.If():
                self._if(statement)
            case ast.For():
                self._for(statement)

    def _if(self, node: ast.If) -> None:
        tested = self.value(node.test)
        with self._influenced(tested.influence):
            if not isinstance(tested.data, StandIn):
                self.run(node.body if tested.data else node.orelse)
            else:
                test, before = later.condition(tested), dict(self.variables)
                for branch, holds in ((node.body, test), (node.orelse, test.opposite())):
                    with self._deferred(when=holds):
                        self.run(branch)
                    self.variables = dict(before)
        self._after(node, tested)

    def _for(self, node: ast.For) -> None:
        values = self.value(node.iter)

        def once(item: Value) -> None:
            self._assign(node.target, item)
            self.run(node.body)

        with self._influenced(values.influence):
            if isinstance(values.data, StandIn):
                # The body is evaluated once, so it cannot carry a value from one item to the next.
                self._after(node, values)
                with self._deferred(for_each=values):
                    once(later.item_of(values))
            else:
                with self.looping(node):
                    self.each(once, self.items(values))
        self._after(node, values)

    def _after(self, node: ast.stmt, cause: Value) -> None:
        """Note what decided the variables that an `if` or a `for` may have set, even those that it did not set."""
        if isinstance(cause.data, StandIn):
            self.variables |= dict.fromkeys(self._assigned_in(node), ONLY_INSIDE)
        elif cause.influence:
            for name in self._assigned_in(node) & self.variables.keys():
                if self.variables[name] not in (WAITING, ONLY_INSIDE):
                    self.variables[name] = self.variables[name].marked(cause.influence)
