"""A theme's name is a clause that a customer wrote: central, short, plainly a complaint, and about no one product."""

from collections.abc import Callable, Sequence

import pandas as pd

from reviewlm.themes.clauses import blanked

USUAL, LONGEST = 4, 7  # words
FAULT = r"n['’]t\b|\b(?:not|no|cannot|never|too|poor|bad|terrible|horrible|awful|stop(?:s|ped))\b"
PARTICULAR = 0.04  # a word that a smaller share of the theme's clauses hold is one customer's detail


def typical_clauses(
    crowds: dict[int, pd.DataFrame], products: Sequence[str], mask: Callable[[list[str]], list[str]]
) -> dict[int, str]:
    """For each table of clauses, the best one that `mask` leaves alone; or else the best, masked."""
    best = {place: _best(members, products) for place, members in crowds.items()}
    safe = dict(zip(asked := [one for some in best.values() for one in some], mask(asked), strict=True))
    return {place: next((one for one in some if safe[one] == one), safe[some[0]]) for place, some in best.items()}


def title(clause: str) -> str:
    clause = (clause.lower() if clause.isupper() else clause).strip(" ,.:!?-").replace(";", ",")
    return clause[:1].upper() + clause[1:]


def _best(members: pd.DataFrame, products: Sequence[str]) -> list[str]:
    clauses = members["clause"]
    words, held = clauses.str.count(" ") + 1, clauses.str.lower().str.findall(r"\w+").map(set)
    shares = held.explode().value_counts() / len(members)
    details = held.map(lambda some: sum(shares[word] < PARTICULAR for word in some))
    is_personal = clauses.str.contains(r"\d|^(?:I|We)\b") | (clauses != blanked(clauses, products))
    merit = members["fits"] + 0.05 * members["sounds"].clip(upper=3) - 0.02 * (words - USUAL).abs()
    merit += 0.08 * clauses.str.contains(FAULT, case=False)
    merit -= 0.2 * (words > LONGEST) + 0.04 * details + 0.12 * is_personal
    return clauses[merit.nlargest(3).index].tolist()
