"""Named entities, by our own `BERT`."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from reviewlm.networks.bert import BERT
from reviewlm.networks.files import Files

OVERLAP = 16  # tokens, of the parts in which a long text is read

Entity = dict[str, Any]  # its entity_group, score, start and end


class EntityFinder:
    """Equals the library's pipeline "ner", with each word labelled by its first token."""

    @staticmethod
    def suits(files: Files) -> bool:
        is_tagger = files.json("config.json").get("architectures") == ["BertForTokenClassification"]
        return is_tagger and BERT.suits(files) and files.have("vocab.txt") and not files.have("tokenizer.json")

    def __init__(self, files: Files) -> None:
        from tokenizers import BertWordPieceTokenizer

        config, weights = files.json("config.json"), files.weights()
        self.labels = [config["id2label"][str(number)] for number in range(len(config["id2label"]))]
        self._bert, self._room = BERT(files), min(config["max_position_embeddings"], 512) - 2
        self._classifier = [weights[f"classifier.{part}"].to(torch.float32, copy=True) for part in ("weight", "bias")]
        is_uncased = files.json("tokenizer_config.json").get("do_lower_case", True)
        self._tokenizer = BertWordPieceTokenizer(str(files.path("vocab.txt")), lowercase=is_uncased)

    def __call__(self, texts: Sequence[str]) -> list[list[Entity]]:
        encoded, step = self._tokenizer.encode_batch(list(texts)), self._room - OVERLAP
        starts = [range(1, max(2, len(text) - 1 - OVERLAP), step) for text in encoded]
        pairs = zip((text.ids for text in encoded), starts, strict=True)
        parts = [[ids[0], *ids[:-1][start : start + self._room], ids[-1]] for ids, some in pairs for start in some]
        chances = iter(self._bert(parts, lambda states: F.linear(states, *self._classifier).softmax(2)))
        found = []
        for text, some in zip(encoded, starts, strict=True):
            own = [next(chances)[1:-1] for _ in some]  # each gives up the outer half of an overlap
            own = [
                part[OVERLAP // 2 * (i > 0) : len(part) - OVERLAP // 2 * (i < len(own) - 1)]
                for i, part in enumerate(own)
            ]
            found.append(list(self._grouped(text, torch.cat(own))))
        return found

    def _grouped(self, text: Any, chances: Tensor) -> Iterator[Entity]:
        """From the chances (T, labels) of a text's tokens. A word joins the entity before it, unless it begins one."""
        groups: list[tuple[str, list[float], list[int]]] = []
        best, last = chances.max(1), None
        tokens = zip(text.word_ids[1:-1], text.offsets[1:-1], best.values.tolist(), best.indices.tolist(), strict=True)
        for word, (start, end), score, label in tokens:
            if word != last:
                kind = self.labels[label].removeprefix("B-").removeprefix("I-")
                if not groups or groups[-1][0] != kind or self.labels[label].startswith("B-"):
                    groups.append((kind, [], [start, end]))
                groups[-1][1].append(score)
            groups[-1][2][1], last = end, word
        for kind, scores, (start, end) in groups:
            if kind != "O":
                yield {"entity_group": kind, "score": sum(scores) / len(scores), "start": start, "end": end}
