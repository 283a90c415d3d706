from math import log

import numpy as np
import pytest

from metatoken_node.scoring.features import Mention, Step, answer_features, metatoken_features

P = np.array([0.5, 0.3, 0.15, 0.05])
LOGITS = (np.log(P) + 7).astype(np.float32)
ATTENTION = np.array([[[0.1, 0.3], [0.0, 0.1]]], np.float32)
STEPS = [Step.measure(token, LOGITS, ATTENTION) for token in (0, 1, 2, 3, 0)]


def test_each_feature_follows_its_equation():
    mention = Mention(category=7, start=1, end=2)
    mentions = [Mention(3, 0, 0), mention, Mention(7, 4, 4)]
    captions = {7: {1, 2, 3}, 3: {3, 4}}
    assert metatoken_features(mention, mentions, STEPS, captions, 2.0) == pytest.approx(
        {
            "I": 7,
            "H": 1 / 4,
            "P": 1 / 5,
            "N": 2,
            "A0_0": 0.2,
            "A0_1": 0.05,
            "L": log(0.3 * 0.15),
            "C": log(0.5 * 0.3 * 0.15),
            "S": log(0.5 * 0.3 * 0.15) / 2**2,
            "V": np.mean((np.log(P) - np.log(P).mean()) ** 2),
            "E": -sum(p * log(p) for p in P) / log(4),
            "R": 0.5,
            "M": 1 - 0.5 + 0.3,
            "D": log(0.5 / 0.3),
        },
        rel=1e-5,
    )


def test_the_sequence_score_is_defined_on_the_first_token():
    first = Mention(0, 0, 0)
    assert metatoken_features(first, [first], STEPS)["S"] == pytest.approx(log(0.5), rel=1e-5)


def test_an_answer_leaves_out_constant_and_duplicate_features():
    assert set(answer_features(LOGITS, ATTENTION)) == {"A0_0", "A0_1", "L", "V", "E", "M"}
