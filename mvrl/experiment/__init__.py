"""Trials, tuning, the result store and W&B."""
