"""Files and named corpora to a table of reviews. Start at `prepare.load`.

The way of a review:  sources, named > files > rows, records > reading > sifting, where, repeats > prepare
Its other columns:    columns (their names); values, ratings, dates (their cells); roles, attributes (their use)
"""
