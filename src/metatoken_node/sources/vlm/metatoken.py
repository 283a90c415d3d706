"""MetaToken's features, for yes/no answers and for captions alike.

Equation numbers refer to section 3.2 of "MetaToken: Detecting Hallucination in Image Descriptions
by Meta Classification".
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from metatoken_node.types import Floats, Numbers

REPLY_FEATURES = ("yes_margin", "L", "V", "E", "M")
"""Of a one-token reply, beside attention, whose names depend on the model."""


@dataclass(frozen=True)
class Step:
    """What MetaToken reads of one generated token."""

    log_probability: float
    attention: Floats
    """(layers, heads)"""
    variance: float
    entropy: float
    variation_ratio: float
    margin: float
    difference: float

    @classmethod
    def measure(cls, token: int, logits: Floats, image_attention: Floats) -> "Step":
        """`logits` is (vocabulary,), and `image_attention` (layers, heads, image tokens)."""
        shifted = logits.astype(np.float64) - logits.max()
        weights = np.exp(shifted)
        log_p, p = shifted - np.log(weights.sum()), weights / weights.sum()
        second, best = np.partition(p, -2)[-2:]
        return cls(
            log_probability=float(log_p[token]),
            attention=np.abs(image_attention).mean(axis=-1),  # Eq. 5
            variance=float(log_p.var()),  # Eq. 9
            entropy=float(-(p * log_p).sum() / np.log(len(p))),  # Eq. 10
            variation_ratio=float(1 - best),  # Eq. 11
            margin=float(1 - best + second),  # Eq. 12
            difference=float(-shifted[token]),  # Eq. 13
        )


@dataclass(frozen=True)
class Mention:
    """An object that the text names, from token `start` to token `end`, both included."""

    category: str
    start: int
    end: int


def metatoken_features(
    mention: Mention,
    mentions: Sequence[Mention],
    log_probabilities: Sequence[float],
    first: Step,
    length_penalty: float = 1.0,
) -> dict[str, float]:
    """The set M* of Eq. 23 for one of a text's mentions, keyed by the paper's letters.

    `log_probabilities` are those of all the text's tokens, and `first` is the mention's first.
    Attention features are `A<layer>_<head>`, counting the exported layers from 0.
    """
    log_p = log_probabilities[: mention.end + 1]
    return {
        "P": mention.start / len(log_probabilities),  # Eq. 3
        "N": sum(each.category == mention.category for each in mentions),  # Eq. 4
        **{f"A{layer}_{head}": float(a) for (layer, head), a in np.ndenumerate(first.attention)},
        "L": sum(log_p[mention.start :]),  # Eq. 6
        "C": sum(log_p),  # Eq. 7
        # Eq. 8 divides by zero for a mention that ends on the first token. There, S is C.
        "S": sum(log_p) / max(mention.end, 1) ** length_penalty,
        "V": first.variance,
        "E": first.entropy,
        "R": first.variation_ratio,
        "M": first.margin,
        "D": first.difference,
    }


def answer_features(logits: Floats, image_attention: Floats) -> dict[str, float]:
    """The features that tell something of a greedy one-token answer.

    I, H, P, N and D are then constant, C and S equal L, and R is 1 - exp(L).
    """
    answer = Mention(category="", start=0, end=0)
    step = Step.measure(int(logits.argmax()), logits, image_attention)
    features = metatoken_features(answer, [answer], [step.log_probability], step)
    return {name: value for name, value in features.items() if name[0] in "ALVEM"}


def category_features(own: int, named: Sequence[int], co_occurrence: Numbers) -> dict[str, float]:
    """What makes M of M*, Eq. 15. `named` has the category of each of the text's mentions."""
    return {
        "I": own,  # Eq. 1
        "H": float(sum(co_occurrence[own, other] for other in named if other != own)),  # Eq. 2
    }


def fit_co_occurrence(captions: Sequence[Set[int]], categories: int) -> Numbers:
    """For each pair of categories, the share of the captions naming either that name both."""
    names = np.array([[index in each for index in range(categories)] for each in captions], float)
    both, counts = names.T @ names, names.sum(axis=0)
    return np.asarray(both / np.maximum(counts[:, None] + counts - both, 1))


def clip_score(image: Floats, text: Floats) -> float:
    """Eq. 14, from CLIP's two embeddings."""
    return max(100 * float(image @ text / np.linalg.norm(image) / np.linalg.norm(text)), 0)
