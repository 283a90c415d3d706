"""Greedy, nucleus and beam decoding, with the settings of MetaToken's Table 2."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metatoken_node.config import Decoding
from metatoken_node.errors import MetaTokenError
from metatoken_node.sources.vlm.decoder import Prediction, Turn
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.types import Floats

MOST_TOKENS = 256
BEAMS = 5
TOP_P = 0.9
BEAM_REPETITION_PENALTY = 1.5


class Written(NamedTuple):
    token: int
    log_probability: float
    prediction: Prediction
    """The one that it was chosen from."""


def generate(
    model: VisionLanguageModel,
    turn: Turn,
    decoding: Decoding,
    seed: int = 0,
    most_tokens: int = MOST_TOKENS,
) -> list[Written]:
    """The reply that follows `turn`, up to the first control token."""
    if decoding == "beam":
        return _beam_search(model, turn, most_tokens)
    random, written = np.random.default_rng(seed), list[Written]()
    while len(written) < most_tokens:
        if written:
            [turn] = model.decoder.extend([(turn.strand, model.embed([written[-1].token]))])
        log_p = log_probabilities(turn.prediction.logits)
        token = int(log_p.argmax()) if decoding == "greedy" else sample_nucleus(log_p, random)
        if model.vocabulary.is_control(token):
            break
        written.append(Written(token, float(log_p[token]), turn.prediction))
    return written


def log_probabilities(logits: Floats) -> Floats:
    shifted = logits - logits.max()
    if not np.isfinite(total := np.exp(shifted).sum()):
        raise MetaTokenError("the model's output is not finite")
    return np.asarray(shifted - np.log(total), np.float32)


def sample_nucleus(log_p: Floats, random: np.random.Generator) -> int:
    """From the fewest likeliest tokens whose probabilities sum to `TOP_P`."""
    # Tokens below this bound cannot together hold the rest, so they need not be sorted.
    tokens = np.flatnonzero(log_p >= np.log((1 - TOP_P) / len(log_p)))
    tokens = tokens[np.argsort(-log_p[tokens])]
    totals = np.exp(log_p[tokens], dtype=float).cumsum()
    totals = totals[: np.searchsorted(totals, TOP_P) + 1]
    return int(tokens[np.searchsorted(totals, random.uniform(0, totals[-1]))])


@dataclass(frozen=True)
class _Beam:
    score: float
    written: tuple[Written, ...]
    turn: Turn
    """Before its last token is read."""


def _beam_search(model: VisionLanguageModel, turn: Turn, most_tokens: int) -> list[Written]:
    """Finished texts compete by their mean score a token, which is a length penalty of 1."""
    beams, turns = [_Beam(0, (), turn)], [turn]
    finished: list[tuple[float, tuple[Written, ...]]] = []
    for length in range(1, most_tokens + 1):
        offers = [each for pair in zip(beams, turns, strict=True) for each in _offers(*pair)]
        beams = []
        for rank, beam in enumerate(sorted(offers, key=lambda each: -each.score)):
            ends = model.vocabulary.is_control(beam.written[-1].token)
            if rank < BEAMS and (ends or length == most_tokens):
                finished.append((beam.score / length, beam.written[: length - ends]))
            elif not ends and len(beams) < BEAMS:
                beams.append(beam)
        finished = sorted(finished, key=lambda each: -each[0])[:BEAMS]
        is_settled = len(finished) == BEAMS and beams and beams[0].score / length <= finished[-1][0]
        if is_settled or not beams or length == most_tokens:
            break
        turns = model.decoder.extend(
            [(each.turn.strand, model.embed([each.written[-1].token])) for each in beams]
        )
    return list(finished[0][1])


def _offers(beam: _Beam, turn: Turn) -> list[_Beam]:
    log_p = log_probabilities(turn.prediction.logits)
    scores = log_p.copy()
    scores[[each.token for each in beam.written]] *= BEAM_REPETITION_PENALTY
    return [
        _Beam(
            beam.score + float(scores[token]),
            (*beam.written, Written(token, float(log_p[token]), turn.prediction)),
            turn,
        )
        for token in np.argpartition(scores, -2 * BEAMS)[-2 * BEAMS :].tolist()
    ]
