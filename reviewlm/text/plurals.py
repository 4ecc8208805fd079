"""The singular and plural of a word, by the rules of English."""

import regex

_PLURALS = [(r"(?<=..[^s])s$", ""), (r"(?<=..[sxz]|.[cs]h)es$", ""), (r"(?<=..)ies$", "y")]


def forms(word: str) -> set[str]:
    """The word as a singular, a plural and a possessive. Some are no words."""
    singulars = {word, *(regex.sub(ending, new, word) for ending, new in _PLURALS)}
    return singulars | set(map(plural, singulars)) | {one + "'s" for one in singulars}


def plural(word: str) -> str:
    return regex.sub(r"(?<=[^aeiou])y$", "ie", regex.sub(r"(?<=[sxz]|[cs]h)$", "e", word)) + "s"
