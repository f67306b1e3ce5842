"""Drives the two programs against real servers. Start at Pipeline; docs/testing.md has an example."""

from .lines import append, assert_same_lines, compare, numbered
from .pipeline import Pipeline
from .waiting import wait_until

__all__ = ["Pipeline", "append", "assert_same_lines", "compare", "numbered", "wait_until"]
