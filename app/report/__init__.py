"""`explore57 report`: figures and tables from a folder of runs."""

from .command import run, write_report
from .runs import Criterion, Run, find_runs

__all__ = ["Criterion", "Run", "find_runs", "run", "write_report"]
