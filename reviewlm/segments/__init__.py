"""What the page of segments rests on: comparisons that allow for chance, and counts of every row."""
