"""Hydra loads sweepers from this namespace only."""
