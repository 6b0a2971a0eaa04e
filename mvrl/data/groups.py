"""Moved."""

from mvrl.data.labels import group_numbers, require_whole_groups

__all__ = ["group_numbers", "require_whole_groups"]
