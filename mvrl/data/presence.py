"""Moved."""

from mvrl.data.views import NARROW, absent_view, blank_rows, present_rows, spread_rows

__all__ = ["NARROW", "absent_view", "blank_rows", "present_rows", "spread_rows"]
