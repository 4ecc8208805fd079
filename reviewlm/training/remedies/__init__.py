"""Objectives against exposure bias: in each, the model reads words that it wrote itself."""
