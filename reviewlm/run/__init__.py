"""A run folder. Only this package knows its file names and formats."""
