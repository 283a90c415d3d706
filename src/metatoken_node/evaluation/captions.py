"""A bundle's scores and corrections on captions, judged by CHAIR."""

from collections.abc import Sequence

import numpy as np

from metatoken_node.captions.describer import Description
from metatoken_node.captions.words import WordList
from metatoken_node.evaluation.classifiers import classifier_row
from metatoken_node.evaluation.figures import Indices, Table, estimates, share
from metatoken_node.training.caption_corpus import Captioned


def mention_table(corpus: Sequence[Captioned], described: Sequence[Description]) -> Table:
    photos = [each.photo.path.name for each in corpus for _ in each.is_true]
    is_false = ~np.concatenate([each.is_true for each in corpus])
    p = np.array([mention.p_hallucination for each in described for mention in each.mentions])
    counts = {"photos": len(corpus), "mentions": len(p), "hallucinated": int(is_false.sum())}
    row = {**counts, **classifier_row(photos, is_false, p)}
    return Table("mentions", "Finding hallucinated mentions", {"bundle": row})


def chair_table(
    corpus: Sequence[Captioned], described: Sequence[Description], words: WordList
) -> Table:
    def counted(text: str, captioned: Captioned) -> tuple[int, int, int]:
        """Mentions, hallucinated ones, and the true categories that it has of the caption's."""
        named = [each.category for each in words.find(text)]
        true = captioned.present & {each.category for each in captioned.caption.names}
        return (
            len(named),
            sum(each not in captioned.present for each in named),
            len(true & set(named)),
        )

    pairs = list(zip(described, corpus, strict=True))
    before = np.array([counted(each.text, truth) for each, truth in pairs])
    after = np.array([counted(each.corrected or "", truth) for each, truth in pairs])
    table, photos = Table("chair", "CHAIR"), np.arange(len(corpus)).astype(str)
    for name, counts in (("as generated", before), ("corrected", after)):

        def measure(rows: Indices, counts: np.ndarray = counts) -> dict[str, float]:
            (mentions, false, objects), (was_mentions, was_false, was_objects) = (
                each[rows].sum(axis=0) for each in (counts, before)
            )
            return {
                "chair_i": share(false, mentions),  # Eq. 20
                "chair_s": share((counts[rows, 1] > 0).sum(), len(rows)),  # Eq. 21
                "chair_i_cut": 1 - share(false * was_mentions, was_false * mentions),
                "true_objects_kept": share(objects, was_objects),
                "true_mentions_kept": share(mentions - false, was_mentions - was_false),
            }

        table.rows[name] = estimates(photos, measure)
    return table
