"""Embedding, assignment to clusters, and descriptions of clusters."""
