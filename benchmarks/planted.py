"""Two sets of ten known problems, in varied words, to plant among real low ratings."""

import numpy as np
import pandas as pd

Problems = dict[str, tuple[str, str]]  # each wording is made of any start and any end
COMMON = {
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
UNLISTED = {
    "wheelchair": (
        "There is no ramp or lift for|The entrance is inaccessible to|The steps shut out|"
        "They have no step-free way in for|The stairs make it off limits to",
        "wheelchair users|disabled customers|my mother in her wheelchair|mobility scooter riders|"
        "people who cannot walk",
    ),
    "pockets": (
        "There are no pockets|It has not one pocket|The pants have nowhere|I wish it had a pocket|"
        "This dress is pocketless, with no place",
        "to put my phone|for my keys|to carry a wallet|to tuck my hands|for even a few coins",
    ),
    "cash": (
        "They only take cash|Cards are not accepted|You cannot pay by card|The till is cash only|"
        "There is no credit or contactless payment",
        "at this branch|even for big purchases|in this day and age|so I had to find an ATM|which caught us out",
    ),
    "spares": (
        "The maker no longer sells|You cannot buy|They have discontinued the|No store carries|Nobody makes",
        "replacement filters|refills for it|spare parts for this model|cartridges it takes|replacement blades",
    ),
    "crowded": (
        "The place was so crowded|They let so many in|It gets so packed|The hall was so crammed|There was such a crush",
        "that you could hardly move|that we stood shoulder to shoulder|that there was no room to breathe|"
        "that we kept getting jostled|that it felt like a sardine can",
    ),
    "cruelty": (
        "This brand tests on|They try out their products on|The company experiments on|"
        "It is not cruelty free, as they test on|I was upset to learn of their lab trials on",
        "animals|live rabbits|caged mice|helpless lab animals|guinea pigs and rats",
    ),
    "spoilers": (
        "The back cover gives away|The blurb spoils|The introduction reveals|The trailer blurts out|"
        "A spoiler in the foreword tells you",
        "the ending|the big twist|who the killer is|every surprise|which character dies",
    ),
    "glare": (
        "The standby light is so bright|Its blue LED glares so much|The indicator shines so harshly|"
        "The status lamp is so blinding|The little power light glows so strongly",
        "that I cannot sleep|that I taped over it|that it lights up the bedroom|that I cover it at night|"
        "that it dazzles me in the dark",
    ),
    "location": (
        "The hotel is miles from|The store is a long way from|It is an hour on foot to|"
        "The location is nowhere near|You are stuck far away from",
        "the town center|any public transport|the nearest station|anything worth visiting|the main streets",
    ),
    "bribe": (
        "The seller offered me a gift card|They tried to bribe me|A note in the box promised cash|"
        "The company dangled a freebie|The vendor wanted to pay me",
        "for a five-star review|to take down my bad review|in exchange for a glowing rating|to raise my stars|"
        "if I left positive feedback",
    ),
}
KINDS = {"in the catalogue": COMMON, "not in it": UNLISTED}
SHARES = np.geomspace(0.2, 0.02, 10)
FOUND = 0.5  # a theme is a problem's own if it holds over this share of its reviews, and they are as much of it


def planted(low: pd.Series, seed: int, problems: Problems = COMMON) -> tuple[pd.Series, pd.DataFrame]:
    """The reviews, each problem at some sentence's end in its share of them; and which of them hold which."""
    rng, texts = np.random.default_rng(seed), low.copy()
    truth = pd.DataFrame(rng.random((len(low), len(problems))) < rng.permutation(SHARES), low.index, list(problems))
    for problem, parts in problems.items():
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
