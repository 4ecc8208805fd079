"""Whether the reviews are in a language that the default models do not know, and which settings then fit."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import pandas as pd
import regex

from reviewlm.data import named
from reviewlm.errors import InputError
from reviewlm.settings import PRESETS, Settings
from reviewlm.text.cleaning import lacks_spaces

SAMPLE, FOREIGN_SHARE = 500, 0.2
# What takes each English model's place. The judges of realism are done without.
MULTILINGUAL = {
    "embedder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "name_model": "Davlan/bert-base-multilingual-cased-ner-hrl",
    "fluency_model": "",
    "detector_model": "",
    "backbone": "Qwen/Qwen2.5-0.5B",
}
_NOT_FOREIGN = ("en", "pcm", "la", "zxx")  # Nigerian Pidgin, lorem ipsum, and what is no language
# A word or two of English often look most like another language, but then the detector is unsure.
_SURE, _NOT_ENGLISH = 0.2, 0.002


def foreign(texts: pd.Series) -> tuple[float, str]:
    """The share of a sample that is plainly not English, and the code of its commonest language.

    It is the lesser of that among the rows and among the distinct texts, so that no one repeated word decides.
    """
    sample = texts.sample(min(len(texts), SAMPLE), random_state=0)
    found = sample.map(_foreign_language)
    is_foreign = found != ""
    return min(is_foreign.mean(), is_foreign[~sample.duplicated()].mean()), next(iter(found[is_foreign].mode()), "")


def check(reviews: pd.DataFrame, settings: Settings, used: Iterable[str], *, report: bool = False) -> None:
    """Refuse to give other languages to the English models among the settings that a job has `used`.

    A `report` can do without a backbone if it has word-level models, and those need spaces between words.
    """
    if all(map(named.is_name, settings.data)):
        return
    changes = {key: MULTILINGUAL[key] for key in used if getattr(settings, key) in _english(key)}
    word_level = [name for name in settings.models if report and name != "fluent"]
    if "backbone" in changes and word_level:
        del changes["backbone"]
        changes["models"] = ",".join(word_level)
    if (changes or word_level) and lacks_spaces(" ".join(reviews["text"].head(1_000))):
        cause = "These reviews are in a script without spaces between its words, such as Chinese, Japanese or Thai"
        changes["tokenizer"] = "characters"
    elif changes and (found := foreign(reviews["text"]))[0] >= FOREIGN_SHARE:
        cause = f"The default models know only English, and about {found[0]:.0%} of these reviews are not English"
        cause += f" (mostly {found[1]!r})"
    else:
        return
    pairs = " ".join(f"{key}={value}" for key, value in changes.items())
    raise InputError(f'{cause}. Add these settings, which also go after --set: SET="{pairs}"')


def _english(key: str) -> set[str]:
    """The default of a setting in each preset."""
    return {preset.get(key, Settings.model_fields[key].default) for preset in PRESETS.values()}


def _foreign_language(text: str) -> str:
    if not regex.search(r"\p{L}", text):
        return ""
    ranked = _identifier().rank(text[:300])
    language, probability = ranked[0]
    is_plain = probability > _SURE and dict(ranked)["en"] < _NOT_ENGLISH
    return language if is_plain and language not in _NOT_FOREIGN else ""


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
