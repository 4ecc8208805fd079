"""Broad topics, which name a cluster that no word or two covers."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

NEAR, CENTRED = 0.25, 0.13  # the cosine with an example from which a review has its topic; and less what all share
SOME, MARKED = 0.12, 2  # a cluster's topic has this share of it, which is so many times that of the other reviews
LEAST, WIDER = 0.42, 0.16  # the share from which it names the cluster, and that which a wider name must add
# A review has one of each kind: what it is of, and what it says of that. Their examples are our own, between bars.
TRADES = {
    "clothing": "the shirt fits well|these pants run small|a soft dress|comfortable shoes|a tight bra|warm socks",
    "accessories": "a pretty necklace|the watch looks elegant|a roomy handbag|a leather wallet",
    "food": "it tastes delicious|good strong coffee|a tasty snack|the tea has a nice flavor|a sauce",
    "personal care": "shampoo for my hair|the cream softens my skin|a lovely scent|a close shave|mouthwash",
    "health": "these vitamins help|it eased my pain|i sleep better with this supplement",
    "pets": "my dog loves it|my cats use it|a filter for my fish tank|chew toy for the puppy|my rabbit's cage",
    "garden": "for the lawn and yard|the hose does not kink|birds visit the feeder|a mouse trap|a grill cover",
    "car parts": "it fits my truck|easy to install on my car|wax for the paint|wiper blades|oil filter|a trailer",
    "tools": "a powerful drill|sturdy screws and brackets|a sharp saw for wood",
    "kitchen": "the pan heats evenly|a sharp kitchen knife|the blender makes smoothies|a part for my refrigerator",
    "home": "soft sheets and pillows|the chair was easy to assemble|the vacuum cleans the carpet|a bright lamp",
    "children": "my kids play with this toy|good for the baby|my toddler loves the doll",
    "sport": "good for my workouts|a light tent for camping|it fits my bike",
    "office": "the printer ink|these pens write smoothly|a good notebook",
    "electronics": "it works with my laptop|a case for my phone|the usb cable charges|the wifi router|a tv",
    "cameras": "the camera lens is sharp|it takes clear photos",
    "headphones": "these earphones fit my ears|the headphones have good bass",
    "speakers": "this speaker sounds good|the speaker fills the room|the sound and volume are poor",
    "smart devices": "it answers my questions|it does not hear my voice|it turns on my lights|an alarm clock",
    "apps": "a useful app|i downloaded it to my tablet|the app crashes",
    "games": "a fun game|the levels are addictive",
    "books": "i enjoyed reading this novel|a helpful book|the author writes well",
    "magazines": "the magazine has good articles|i renewed my subscription",
    "music": "i love this song|a great album|she has a beautiful singing voice|i listen to this cd",
    "musical gear": "guitar strings|the pedal and my amp|a studio microphone|a mic stand|a patch cable",
    "films": "a good movie|the acting and the plot|a documentary film|the director's drama|a tv series",
    "hotels": "the room was clean|we stayed two nights",
    "restaurants": "we had dinner here|the waiter was friendly",
    "gifts": "i bought it as a gift|she loved her birthday present|a gift card for christmas",
}
ANY_TRADE = {  # for reviews that do not say what they are of
    "ease of use": "easy to use|simple to set up|it works as it should",
    "delivery": "it arrived quickly|well packed and shipped on time|customer service helped me",
    "value for money": "good value for the price|it is not worth the money|a good quality product|cheaply made",
    "faults": "it stopped working|it does not work properly|it keeps disconnecting|it broke",
    "brief verdicts": "good|love it|excellent , thanks|ok|terrible",
}
BROADER = {
    "household, garden and car goods": ["home", "kitchen", "tools", "garden", "pets", "car parts", "sport"],
    "apps and devices": ["apps", "electronics", "smart devices", "cameras", "office"],
}
ASPECTS = {
    "delivery": "it arrived quickly|well packed and shipped on time|the order came late|the box was damaged",
    "service": "customer service helped me|the staff were friendly|the waiter was rude|support never replied",
    "value for money": "good value for the price|it is not worth the money|it is too expensive|a cheap bargain",
    "build quality": "it is sturdy and well made|cheap flimsy plastic|the material is poor",
    "faults": "it stopped working|it does not work properly|it keeps disconnecting|it broke|the speaker died"
    "|it does not respond to me|the app keeps crashing|the battery will not charge|i have to reset the device",
    "ease of use": "easy to use|simple to set up|it is handy and useful|it was hard to install",
    "fit and size": "it fits well|it runs small|comfortable to wear|it is too big",
    "sound": "the sound quality is good|the speaker has little bass|these earphones sound clear",
    "taste": "it tastes delicious|the flavor is bland",
    "smell": "a lovely scent|it smells bad",
    "rooms": "the room was clean|the bed was comfortable|the bathroom was dirty",
    "location": "a great location near the beach|within walking distance of the center",
    "praise": "good|love it|excellent , thanks|ok|a great product|it works great|just as described|a wonderful movie"
    "|one of the best films ever made|i really enjoyed this book|i highly recommend it|this is my favorite movie",
    "harsh verdicts": "terrible|the worst movie i have ever seen|a waste of time|this film is awful|do not buy this"
    "|a boring film with bad acting and a poor script|the movie fails and makes no sense|i was disappointed",
    "story summaries": "a young woman falls in love|a man returns to his home town|a girl and her family struggle"
    "|a detective hunts a killer|a group of friends set out on a journey|a scientist makes a discovery"
    "|the story of a boy who loses his father|a wife learns of her husband's secret|soldiers are sent on a mission",
    "stories and plots": "the story is well told|the plot is predictable|it is based on a novel|thin characters",
    "actors": "he gives a fine performance in the lead role|she is a wonderful actress|he is a talented actor"
    "|she stars as the heroine",
    "filmmaking and style": "beautiful cinematography|a moving , poetic work of cinema|the director has a bold style"
    "|a stylish but pretentious exercise|a subtle and thoughtful meditation",
    "memories of watching": "i first saw this movie years ago|i watched it on tv last night|i rented the dvd"
    "|i remember seeing this as a child|i went to see it at the theater|i have seen this film many times",
    "comedy": "a funny comedy|the jokes made me laugh",
    "horror": "a scary horror movie|a gory slasher film|a monster movie with zombies",
    "action and science fiction": "an action movie with good fights|a science fiction adventure|a martial arts film",
    "animation": "an animated cartoon for children|a japanese anime",
    "television series": "a good tv series|the first episode of the season|i am a fan of this show",
    "history and politics": "a documentary about the war|a political film|it is about religion and society",
}


class Topic(NamedTuple):
    """One or two `names`, and the `share` of a cluster that has them, less `WIDER` if they are wide.

    That must be more by the `margin` than the cluster's own words cover.
    """

    share: float = 0
    names: tuple[str, ...] = ()
    margin: float = 0


def of_clusters(reviews: pd.DataFrame, embed: Callable[[Iterable[str]], np.ndarray]) -> dict[int, Topic]:
    """By cluster, the topic that marks the most of it. A trade makes a better name than an aspect."""
    own, clusters = _unit(embed(reviews["text"])), reviews["cluster"].to_numpy()

    def count(topics: Mapping[str, str], shared: np.ndarray | float, near: float) -> pd.DataFrame:
        examples = pd.Series(topics).str.split("|").explode()
        likeness = _unit(own - shared) @ _unit(_unit(embed(examples)) - shared).T
        return pd.crosstab(clusters, np.where(likeness.max(1) >= near, examples.index[likeness.argmax(1)], ""))

    trades = count(TRADES | ANY_TRADE, 0, NEAR)
    is_one = trades.sum().max() > len(reviews) / 2  # then the other trades are noise, and its words hide the aspects
    aspects = count(ASPECTS, own.mean(0), CENTRED) if is_one else count(ASPECTS, 0, NEAR)
    found = {cluster: Topic() if is_one else _trade(*_shares(trades, cluster)) for cluster in trades.index}
    for cluster, trade in found.items():
        for aspect, share in _marked(*_shares(aspects, cluster))[:1].items():
            if share >= max(LEAST, trade.share + WIDER):
                found[cluster] = Topic(share, (aspect,), 2 * WIDER)
    return found


def _trade(inside: pd.Series, outside: pd.Series) -> Topic:
    marked = _marked(inside, outside)
    found = [Topic(marked[:1].sum(), tuple(marked.index[:1]))]
    if found[0].share < LEAST + WIDER and ANY_TRADE.keys().isdisjoint(marked.index):
        found.append(Topic(marked.sum() - WIDER, tuple(marked.index)))
    for name, members in BROADER.items() if max(found).share < LEAST else ():
        if (share := inside.filter(members).sum()) > MARKED * outside.filter(members).sum():
            found.append(Topic(share - WIDER, (name,)))
    return max(found)


def _shares(counts: pd.DataFrame, cluster: int) -> list[pd.Series]:
    """In the cluster and outside it. The first review of a topic does not count, as it may be a stray."""
    rows = counts.loc[cluster], counts.drop(cluster).sum()
    return [(row - 1).clip(lower=0) / max(1, row.sum() - 1) for row in rows]


def _marked(inside: pd.Series, outside: pd.Series) -> pd.Series:
    return inside[(inside >= SOME) & (inside >= MARKED * outside)].drop("", errors="ignore").nlargest(2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
