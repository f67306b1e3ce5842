"""Numbered lines from several agents through two sinks, under random faults. See docs/testing.md."""
