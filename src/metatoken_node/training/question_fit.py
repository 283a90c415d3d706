"""Fit the meta-model for any yes/no question."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from metatoken_node.errors import MetaTokenError
from metatoken_node.scoring.archive import Binding
from metatoken_node.scoring.meta_model import Features, as_table
from metatoken_node.sources.vlm.questions import QuestionManifest
from metatoken_node.training import meta_fit
from metatoken_node.training.fitting import MOST_FOLDS
from metatoken_node.training.question_corpus import Question


def fit_questions(
    rows: Mapping[Question, Features], categories: Sequence[str], binding: Binding
) -> tuple[QuestionManifest, str]:
    """Folds are by question, so that the calibration is that for things never asked about."""
    folds = np.array([zlib.crc32(each.text.encode()) % MOST_FOLDS for each in rows])
    if len(set(folds)) < 2:
        raise MetaTokenError("fitting needs photos that differ in several kinds of object")
    features, truth = list(rows.values()), np.array([each.truth for each in rows])
    names = list(features[0])
    trees, log_odds = meta_fit.cross_fit(as_table(features, names), truth * 1.0, names, folds, "")
    slope, intercept = meta_fit.fit_calibration(log_odds, truth)
    scaling = {"slope": slope, "intercept": intercept}
    return QuestionManifest(binding=binding, categories=tuple(categories), **scaling), trees
