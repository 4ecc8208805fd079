"""What may leave a run: the one screen for personal details and copies, and the test of a synthetic table."""
