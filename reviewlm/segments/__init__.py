"""What the page of segments rests on: comparisons that allow for chance, and all low ratings of a run."""
