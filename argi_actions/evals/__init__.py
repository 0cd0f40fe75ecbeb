"""Score models on an app's own cases."""

from argi_actions.chat import Price
from argi_actions.evals._cases import Case, read_cases
from argi_actions.evals._leaderboard import read_bfcl
from argi_actions.evals._report import Report
from argi_actions.evals._runner import aevaluate, evaluate

__all__ = ["Case", "Price", "Report", "aevaluate", "evaluate", "read_bfcl", "read_cases"]
