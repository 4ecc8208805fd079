"""Files and named corpora to a table of reviews."""
