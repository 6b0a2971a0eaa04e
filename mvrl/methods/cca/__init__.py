"""Canonical correlation analysis: linear, kernel, probabilistic and sparse."""
