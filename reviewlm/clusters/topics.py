"""Broad topics, which name a cluster that no word or two covers."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

NEAR = 0.25  # the cosine with an example from which a review has its topic
SOME, MARKED = 0.12, 2  # a cluster's topic has this share of it, which is so many times that of the other reviews
# Each has examples of our own, with bars between them.
TOPICS = {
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
    "delivery": "it arrived quickly|well packed and shipped on time|customer service helped me",
    "value for money": "good value for the price|it is not worth the money|a good quality product|cheaply made",
    "faults": "it stopped working|it does not work properly|it keeps disconnecting|it broke",
    "ease of use": "easy to use|simple to set up|it works as it should",
    "brief verdicts": "good|love it|excellent , thanks|ok|terrible",
}


def of_clusters(reviews: pd.DataFrame, embed: Callable[[Iterable[str]], np.ndarray]) -> dict[int, dict[str, float]]:
    """By cluster, the shares of up to two topics that mark it, the larger first."""
    examples = pd.Series(TOPICS).str.split("|").explode()
    own, known = (
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in map(embed, (reviews["text"], examples))
    )
    likeness = own @ known.T
    topics = np.where(likeness.max(1) >= NEAR, examples.index[likeness.argmax(1)], "")
    counts = pd.crosstab(reviews["cluster"].to_numpy(), topics)
    if counts.sum().max() > len(reviews) / 2:  # all are of one trade, within which these topics are noise
        return {}
    others = counts.sum() - counts
    inside, outside = (table.div(table.sum(axis=1), axis=0) for table in (counts, others))
    marked = inside.where((inside >= SOME) & (inside >= MARKED * outside)).drop(columns="", errors="ignore")
    return {cluster: shares.dropna().nlargest(2).to_dict() for cluster, shares in marked.iterrows()}
