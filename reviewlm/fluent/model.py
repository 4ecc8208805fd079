"""A frozen language model that writes, and an LSTM that steers it, after FUDGE (Yang and Klein, 2021).

By Bayes' rule, P(token | cluster, prefix) is proportional to P(token | prefix) P(cluster | prefix, token). The backbone
gives the first factor. The LSTM gives the second, and says when the review ends. It needs no pass of the backbone to
learn either, so it trains in seconds. An attribute, such as a rating, is one more factor of the second kind.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from reviewlm.decoding.processors import Processors
from reviewlm.errors import InputError
from reviewlm.fluent import critic, prose
from reviewlm.fluent.backbone import Backbone
from reviewlm.fluent.subwords import Subwords
from reviewlm.hardware.device import tuning
from reviewlm.kept import NOWHERE, Kept
from reviewlm.lstm.recipe import Recipe
from reviewlm.lstm.vocabulary import EOR, PAD, UNK

READ, VECTOR = 2_000, 32  # the LSTM has a vector for so many of the commonest tokens, and of this size
STOPS = 16  # beyond so many in a review, they are no longer counted
VETO = 6.0  # the backbone holds back an end whose log-odds it puts below minus this, as after "Mr."
INSIST = 1.4  # the power of an attribute's factor, whose evidence is fainter than a cluster's
NEVER = -50.0  # the log-probability of `<PAD>` and `<UNK>`


class Fluent(nn.Module):
    """A `LanguageModel` whose weights are the LSTM's alone. With them it keeps each prompt, in the backbone's ids.

    A condition is a row of `conditions`: a cluster, and a value of each attribute or -1. The first k are the clusters.
    `classes` are how many clusters there are, and how many values each attribute has.
    """

    grace = prose.GRACE
    kept = NOWHERE  # for what the backbone has read of the prompts
    own = 0  # tokens at the end of each prompt, up to which several conditions may share it
    conditions: Tensor
    prompts: Tensor
    order: Tensor
    breaks: Tensor
    closes: Tensor

    def __init__(
        self, recipe: Recipe, backbone: Backbone, tokens: Subwords, classes: Sequence[int], prompt_length: int
    ) -> None:
        super().__init__()
        self.recipe, self.backbone, self.tokens, self.outputs = recipe, backbone, tokens, len(tokens)
        self.classes, k, width = list(classes), classes[0], sum(classes)  # side by side in the evidence and the belief
        self.evidence = nn.Embedding(tokens.known, width, padding_idx=UNK)  # what a token adds to each one's log-odds
        self.table = nn.Embedding(READ, VECTOR)
        self.lstm = nn.LSTM(VECTOR + 2 * width + 1, recipe.hidden_size, batch_first=True)
        self.belief, self.ending = nn.Linear(recipe.hidden_size, width), nn.Linear(recipe.hidden_size, k)
        self.hazard = nn.Parameter(torch.zeros(STOPS + 1))  # the log-odds of an end, by `stops` so far
        self.dropout = nn.Dropout(recipe.dropout)
        nn.init.zeros_(self.belief.weight)
        self.register_buffer("prompts", torch.zeros(k, prompt_length, dtype=torch.long))
        for name in ("order", "breaks", "closes"):
            self.register_buffer(name, torch.from_numpy(getattr(tokens, name)), persistent=False)
        self.register_buffer("conditions", F.pad(torch.arange(k)[:, None], (0, len(self.classes) - 1), value=-1), False)

    def saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        description = {
            "kind": "backbone",
            "recipe": asdict(self.recipe),
            "sizes": {"classes": self.classes, "prompt_length": self.prompts.shape[1]},
            "backbone": {"name": self.backbone.files.name, "revision": self.backbone.files.revision},
        }
        return description, self.state_dict() | {"common_tokens": torch.tensor(self.tokens.common, dtype=torch.long)}

    @classmethod
    def restored(
        cls,
        description: dict[str, Any],
        tensors: dict[str, Tensor],
        cleaning: Mapping[str, Any],
        device: str,
        kept: Kept,
    ) -> Self:
        backbone = Backbone.load(device=device, **description["backbone"])
        tokens = Subwords(backbone.tokenizer, tensors.pop("common_tokens").tolist(), cleaning)
        model = cls(Recipe(**description["recipe"]), backbone, tokens, **description["sizes"])
        model.load_state_dict(tensors)
        model.kept = kept
        return model

    def under(self, conditions: Tensor, prompts: Tensor, own: int = 0) -> "Fluent":
        """The same weights with other conditions, and a prompt for each."""
        twin = copy.copy(self)
        twin.kept, twin.own = NOWHERE, own
        twin._buffers = self._buffers | {"conditions": conditions.to(self.device), "prompts": prompts.to(self.device)}
        return twin

    def on(self, backbone: Backbone) -> "Fluent":
        """The same LSTM over another backbone. It reads only tokens, so any with the same ones will do."""
        ours, theirs = self.backbone.tokenizer, backbone.tokenizer
        every = [[token] for token in range(len(ours))]
        if len(ours) != len(theirs) or ours.decode_each(every) != theirs.decode_each(every):
            raise InputError(
                f"{backbone.files.name} has other tokens than {self.backbone.files.name}, which this run's fluent has "
                "learnt. Run the report with that preset."
            )
        twin = self.under(self.conditions, self.prompts)
        twin.backbone, twin.recipe = backbone, replace(self.recipe, backbone=backbone.files.name)
        return twin

    @property
    def device(self) -> torch.device:
        return self.prompts.device

    @property
    def rules(self) -> Processors:
        return prose.rules(self.tokens, self.prompts)

    @property
    def context(self) -> float:
        return self.backbone.context - self.prompts.shape[1]

    def reviews_at_once(self, length: int) -> int:
        held = max(length, 48) + self.prompts.shape[1] * (not self.backbone.shares_prompts)
        return max(1, tuning(self.device).backbone_tokens // held)

    def start(self, conditions: Tensor) -> "FluentState":
        return FluentState(self, conditions)

    def word_scores(self, conditions: Tensor, words: Tensor) -> Tensor:
        state, scores = self.start(conditions), self.hazard.new_zeros(words.shape)
        rows = torch.arange(len(words), device=words.device)  # of the texts that have not ended
        for position in range(words.shape[1]):
            log_p = state.step(words[rows, position - 1] if position else None)
            scores[rows, position] = log_p.gather(1, words[rows, position, None])[:, 0]
            going = (words[rows, position + 1 :] != PAD).any(1).nonzero()[:, 0]
            if len(rows := rows[going]) == 0:
                break
            state.reorder(going)
        return scores.masked_fill_(words == PAD, 0)

    def weigh(self, words: Tensor, seen: Tensor) -> Tensor:
        """The evidence of tokens for each class. One that the review already holds, or that is rare, has none."""
        return self.evidence(words.masked_fill(seen | (words <= UNK) | (words >= self.evidence.num_embeddings), UNK))

    def stops(self, words: Tensor) -> Tensor:
        """For each token (B, T) that closes a sentence, which it is of its review's: 1, 2... For any other, 0."""
        closes = self.closes[words]
        return closes.cumsum(1).clamp(max=STOPS) * closes

    def forward(
        self, words: Tensor, stops: Tensor, evidence: Tensor, total: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """Read tokens (B, T), their `stops` and evidence, and the `total` evidence so far. The first is `<PAD>`.

        Gives the log-odds of each class, those (B, T, k) that a review of each cluster ends here, and the new state.
        """
        vectors = self.table(words.masked_fill(words >= READ, UNK))
        shares = (part.softmax(2) for part in total.split(self.classes, 2))
        inputs = torch.cat([self.dropout(vectors), evidence, *shares, stops[..., None] > 0], 2)
        hidden, state = self.lstm(inputs, state)
        hidden = self.dropout(hidden)
        return total + self.belief(hidden), self.ending(hidden) + F.embedding(stops, self.hazard[:, None]), state

    def loss(self, inputs: PackedSequence, targets: Tensor) -> Tensor:
        """Cross entropy of a review's cluster and attributes after each token, and of whether it ends there; summed."""
        starts = inputs.data[: inputs.batch_sizes[0]]  # with which a packed batch opens
        words, _ = pad_packed_sequence(PackedSequence(targets, inputs.batch_sizes), True, PAD)
        evidence = self.weigh(words, _seen_before(words))
        shifted = F.pad(evidence[:, :-1], (0, 0, 1, 0))
        before = F.pad(words[:, :-1], (1, 0), value=PAD)
        belief, ending, _ = self(before, self.stops(before), shifted, shifted.cumsum(1))
        own = self.conditions[starts - self.outputs, None].expand(-1, words.shape[1], -1)  # (B, T, 1 + A)
        of_classes = sum(
            F.cross_entropy(logits.mT, own[..., i], ignore_index=-1, reduction="none")
            for i, logits in enumerate((belief + evidence).split(self.classes, 2))
        )
        ends = (words == EOR).to(ending.dtype)
        of_end = F.binary_cross_entropy_with_logits(ending.gather(2, own[..., :1])[..., 0], ends, reduction="none")
        return ((of_classes + of_end) * (words != PAD)).sum()


class FluentState:
    """The `DecoderState` of `Fluent`. Unsteered, the backbone writes by itself, and the LSTM only ends the review."""

    def __init__(self, model: Fluent, conditions: Tensor) -> None:
        self._model, self._conditions = model, model.conditions[conditions]
        self._text = model.backbone.continuations(model.prompts, conditions, model.kept, model.own)
        self._words = torch.full_like(conditions[:, None], PAD)
        self._total = model.evidence.weight.new_zeros(len(conditions), 1, sum(model.classes))
        self._state: tuple[Tensor, Tensor] | None = None
        self._critic = model.backbone.critic
        self._features = self._total.new_zeros(len(conditions), 0 if self._critic is None else len(self._critic) - 2)

    def step(self, words: Tensor | None) -> Tensor:
        model, evidence = self._model, torch.zeros_like(self._total)
        if words is not None:
            self._text.append(model.order[words])
            if self._critic is not None:
                self._features = self._features + critic.features(self._text.middle)
            evidence = model.weigh(words, (self._words == words[:, None]).any(1))[:, None]
            self._words, self._total = torch.cat([self._words, words[:, None]], 1), self._total + evidence
        last, stops = self._words[:, -1:], model.stops(self._words)[:, -1:]
        belief, ending, self._state = model(last, stops, evidence, self._total, self._state)

        logits = self._text.logits.to(evidence.dtype)
        own = logits.index_select(1, model.order)  # the one copy of so large a table
        own[:, : UNK + 1] = -torch.inf
        first = own[:, UNK + 1, None].clone()
        of_all = first - torch.log_softmax(own, 1, out=own)[:, UNK + 1, None]  # the log-sum-exp that it took off
        to_break = logits[:, model.breaks].logsumexp(1, keepdim=True) - of_all  # the backbone's log-odds of an end
        end = ending[:, 0].gather(1, self._conditions[:, :1]) + (to_break + VETO).clamp(max=0)
        self._end, self._to_null = F.logsigmoid(end[:, 0]), F.logsigmoid(-end) - of_all

        self._belief = belief[:, 0]
        gain, known = self._gain(self._belief), model.evidence.num_embeddings
        norm = gain.exp().sub_(1).mul_(own[:, :known].exp()).sum(1, keepdim=True).log1p()  # no other token gains
        own.add_(F.logsigmoid(-end) - norm)[:, :known] += gain
        return self._with_specials(own)

    def null_step(self, words: Tensor | None, shortlist: Tensor | None = None) -> Tensor:
        logits, order = self._text.logits, self._model.order
        theirs = order.expand(len(logits), -1) if shortlist is None else order[shortlist]
        return self._with_specials(logits.gather(1, theirs).to(self._to_null).add_(self._to_null))

    def merit(self, control: float) -> Tensor:
        """The critic's log-odds, and the LSTM's log-probability of the condition. The judge has no say."""
        factors = zip(self._belief.split(self._model.classes, 1), self._conditions.T, strict=True)
        fit = -torch.stack([F.cross_entropy(*pair, ignore_index=-1, reduction="none") for pair in factors]).sum(0)
        tokens = fit.new_tensor(max(1, self._words.shape[1] - 1))
        return control * fit + (0 if self._critic is None else critic.sense(self._critic, self._features, tokens))

    def _with_specials(self, log_p: Tensor) -> Tensor:
        log_p[:, : UNK + 1], log_p[:, EOR] = NEVER, self._end
        return log_p

    def reorder(self, rows: Tensor) -> None:
        self._text.reorder(rows)
        self._conditions, self._words, self._total = self._conditions[rows], self._words[rows], self._total[rows]
        self._features, self._belief = self._features[rows], self._belief[rows]
        if self._state is not None:
            self._state = self._state[0][:, rows], self._state[1][:, rows]

    def _gain(self, belief: Tensor) -> Tensor:
        """log P(condition | prefix, token) - log P(condition | prefix), for every token with evidence at once."""
        evidence, classes = self._model.evidence.weight, self._model.classes
        gain = belief.new_zeros(len(belief), len(evidence))
        factors = zip(self._conditions.T, belief.split(classes, 1), evidence.T.split(classes), strict=True)
        for weight, (asked, odds, table) in zip([1, *[INSIST] * len(classes)], factors, strict=False):
            gain.addcmul_(
                table[asked] - (odds.softmax(1) @ table.exp()).log_(), weight * (asked[:, None] >= 0).to(gain)
            )
        return gain.scatter_(1, self._words.masked_fill(self._words >= len(evidence), PAD), 0)


def _seen_before(words: Tensor) -> Tensor:
    """Whether each token (B, T) stands earlier in its row too."""
    in_order, places = words.sort(dim=1, stable=True)
    again = F.pad(in_order[:, 1:] == in_order[:, :-1], (1, 0))
    return again.scatter(1, places, again)
