"""Real reviews to show beside a finding."""

import pandas as pd

from reviewlm.text.original import running_text

SHORTEST, LONGEST = 40, 170  # characters


def quotes(texts: pd.Series, n: int = 2) -> list[str]:
    """The first `n` that differ, as they were written. Those that say something and fit whole come first."""
    seen = texts.head(200).map(running_text)
    seen = seen[~seen.str.casefold().duplicated()]
    fitting = seen.sort_values(key=lambda text: ~text.str.len().between(SHORTEST, LONGEST), kind="stable")
    return [text if len(text) <= LONGEST else text[:LONGEST].rsplit(" ", 1)[0] + " …" for text in fitting.head(n)]
