"""Ten known problems, in varied words, to plant among real low ratings."""

import numpy as np
import pandas as pd

# Each wording is made of any start and any end.
PROBLEMS = {
    "late": (
        "The parcel arrived|Delivery was|My order showed up|The courier brought it|Shipping ran|It finally got here",
        "two weeks late|far later than promised|nine days after the due date|a month behind schedule|much too late",
    ),
    "battery": (
        "The battery dies|The charge runs out|It is out of power|A full battery drains|It needs recharging",
        "within an hour|in no time|after twenty minutes of use|far too quickly|before lunch",
    ),
    "smell": (
        "It stinks of|There is a strong odor of|It reeks of|It gives off a nasty smell of|My room now smells like",
        "chemicals|burnt plastic|gasoline|old rubber|paint thinner",
    ),
    "billing": (
        "I was charged|They billed my card|My account was debited|They took the payment|The bill came through",
        "twice|two times for one order|double|a second time without asking|again after I had paid",
    ),
    "missing": (
        "The box had no|It came without the|They forgot to include the|The package was missing the|I never got the",
        "screws|mounting parts|accessories|bolts|other pieces",
    ),
    "rash": (
        "It gave me|My skin broke out in|I woke up with|Wearing it left me with|My arms are covered in",
        "an itchy rash|hives|red, burning patches|allergic blisters|a painful skin reaction",
    ),
    "hot": (
        "It gets so hot|It overheats so badly|The casing heats up so much|It runs so warm|The back turns so scorching",
        "that I cannot hold it|that it burned my hand|that I fear a fire|that the plastic warps|that it hurts to touch",
    ),
    "manual": (
        "The instructions are|The manual is|The directions were|The user guide is|The enclosed leaflet was",
        "impossible to follow|badly translated|confusing|full of errors|gibberish",
    ),
    "leak": (
        "It leaks|Water drips out|Liquid seeps|The seal lets water out|It dribbles",
        "from the bottom|all over the counter|whenever it is tilted|around the lid|into my bag",
    ),
    "colour": (
        "The color is|The shade was|The hue turned out|Its colour looks|The dye is",
        "nothing like the picture|much darker than shown|different from the photo|not the one pictured|way off",
    ),
}
SHARES = np.geomspace(0.2, 0.02, len(PROBLEMS))
FOUND = 0.5  # a theme is a problem's own if it holds over this share of its reviews, and they are as much of it


def planted(low: pd.Series, seed: int) -> tuple[pd.Series, pd.DataFrame]:
    """The reviews, each problem at some sentence's end in its share of them; and which of them hold which."""
    rng, texts = np.random.default_rng(seed), low.copy()
    truth = pd.DataFrame(rng.random((len(low), len(PROBLEMS))) < rng.permutation(SHARES), low.index, list(PROBLEMS))
    for problem, parts in PROBLEMS.items():
        for row in low.index[truth[problem]]:
            sentences = texts[row].split(". ")
            wording = " ".join(rng.choice(part.split("|")) for part in parts)
            sentences.insert(rng.integers(len(sentences) + 1), wording)
            texts[row] = ". ".join(sentences)
    return texts, truth


def found(truth: pd.DataFrame, members: pd.DataFrame) -> list[str]:
    """The problems that have a theme of their own. `members` says which reviews are in which theme."""
    both = truth.T.astype(int) @ members.astype(int)
    is_own = both.gt(FOUND * truth.sum(), axis=0) & both.gt(FOUND * members.sum(), axis=1)
    return is_own.index[is_own.any(axis=1)].tolist()
