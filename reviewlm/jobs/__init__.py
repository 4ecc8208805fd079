"""What the jobs on a user's own reviews compute: differences between segments, and synthetic tables."""
