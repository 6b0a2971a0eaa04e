"""Neighbour search, the combined graph and its mini-batches."""
