"""All of a run's low ratings, those that its sample left out among them."""

from contextlib import suppress

import pandas as pd

from reviewlm.corpus import prepare, sources
from reviewlm.corpus.roles import Roles, highest_low
from reviewlm.errors import InputError
from reviewlm.run import formats, manifest
from reviewlm.run.reader import Run
from reviewlm.settings import CorpusSettings


def low_rated(run: Run, roles: Roles, ratings: pd.Series, most: int) -> tuple[pd.DataFrame, pd.Series, bool]:
    """The rows of up to `most`, and their texts as written; and whether those are all."""
    record, bound = manifest.records(run.path)["01_data_prep"], highest_low(ratings)
    is_sample = prepare.NOT_DRAWN in record.metrics["corpus"]["dropped"] and ratings.notna().any()
    with suppress(InputError):  # a file is gone, or it has no low rating
        if is_sample and all(sources.checksum(source) == saved for source, saved in record.inputs.items()):
            where = " and ".join(filter(None, [record.settings.get("where"), f"{roles.rating}<={bound:g}"]))
            everything = {"where": where, "max_reviews": most, "max_words": 1}  # which spares the cleaning
            corpus = prepare.load(CorpusSettings.model_validate(record.settings | everything))
            return corpus.reviews, corpus.raw, prepare.NOT_DRAWN not in corpus.dropped
    low = ratings[ratings <= bound]
    rows = low.sample(min(len(low), most), random_state=0).index.sort_values()
    return run.reviews.loc[rows], formats.read_originals(run.path)[rows], not is_sample and len(low) <= most
