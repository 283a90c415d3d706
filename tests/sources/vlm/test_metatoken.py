from math import log

import numpy as np
import pytest

from metatoken_node.sources.vlm.metatoken import (
    Mention,
    Step,
    answer_features,
    category_features,
    clip_score,
    fit_co_occurrence,
    metatoken_features,
)

P = np.array([0.5, 0.3, 0.15, 0.05])
LOGITS = (np.log(P) + 7).astype(np.float32)
ATTENTION = np.array([[[0.1, 0.3], [0.0, 0.1]]], np.float32)
LOG_P = np.log(P[[0, 1, 2, 3, 0]]).tolist()
SECOND = Step.measure(1, LOGITS, ATTENTION)


def test_each_feature_follows_its_equation():
    mention = Mention(category="dog", start=1, end=2)
    mentions = [Mention("car", 0, 0), mention, Mention("dog", 4, 4)]
    assert metatoken_features(mention, mentions, LOG_P, SECOND, 2.0) == pytest.approx(
        {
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
    first = Mention("dog", 0, 0)
    assert metatoken_features(first, [first], LOG_P, SECOND)["S"] == pytest.approx(
        log(0.5), rel=1e-5
    )


def test_co_occurrence_sums_over_the_other_mentions():
    shares = fit_co_occurrence([{0, 1}, {0}, {0, 2}, {1}], 4)
    assert category_features(0, [0, 1, 2, 0, 3], shares) == pytest.approx(
        {"I": 0, "H": 1 / 4 + 1 / 3}
    )


def test_clip_score_is_a_cosine_that_is_never_negative():
    image = np.array([3.0, 4.0])
    assert [clip_score(image, np.array([x, 0.0])) for x in (2, -2)] == pytest.approx([60, 0])


def test_an_answer_leaves_out_constant_and_duplicate_features():
    assert set(answer_features(LOGITS, ATTENTION)) == {"A0_0", "A0_1", "L", "V", "E", "M"}
