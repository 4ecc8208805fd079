"""Measures of control, realism and novelty."""
