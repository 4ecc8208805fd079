"""Cleaning and the vocabulary."""
