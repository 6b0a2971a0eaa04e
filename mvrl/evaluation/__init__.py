"""Scores of embeddings and predictions."""
