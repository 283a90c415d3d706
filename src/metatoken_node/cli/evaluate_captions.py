"""metatoken evaluate-captions"""

from argparse import Namespace
from collections.abc import Sequence

from tqdm import tqdm

from metatoken_node.captions.describer import Describer
from metatoken_node.cli.console import claim, describing_config
from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.evaluation.printing import print_json, print_tables
from metatoken_node.outputs.destination import superseding
from metatoken_node.recordings.coco import CocoEntry
from metatoken_node.training.caption_corpus import Captioned, Corpus
from metatoken_node.training.photos import categories_of, photo_files, read_photos

with needing_extra("train", "evaluate-captions"):
    from metatoken_node.evaluation import splits
    from metatoken_node.evaluation.captions import chair_table, mention_table
    from metatoken_node.training.caption_fit import out_of_fold


def run(arguments: Namespace) -> None:
    config = describing_config(arguments)
    photos = read_photos(arguments.photos, arguments.hold_out, "held")[: arguments.limit]
    plots = [arguments.plots / splits.LASSO_PLOT] if arguments.plots else []
    with claim(arguments, config, plots, photo_files(arguments.photos, photos)):
        corpus = _print_tables(arguments, config, photos)
        if plots:
            mentions = out_of_fold(corpus, categories_of(photos))
            with superseding(plots):
                splits.draw_lasso_path(mentions, arguments.plots)


def _print_tables(
    arguments: Namespace, config: Config, photos: Sequence[CocoEntry]
) -> list[Captioned]:
    with Describer(config) as describer:
        source = Corpus(arguments.photos, describer.captioner, describer.clip)
        corpus = source.captioned(photos, config.describe.decoding)
        described = [
            describer.judged(each.caption, correct=True)
            for each in tqdm(corpus, "Correcting", unit="photo", disable=None)
        ]
    if not any(each.mentions for each in described):
        raise MetaTokenError(f"{arguments.photos}: no caption names an object")
    words, categories = describer.captioner.words, categories_of(photos)
    tables = [mention_table(corpus, described), chair_table(corpus, described, words)]
    if arguments.splits:
        tables.append(splits.split_table(corpus, categories))
    (print_json if arguments.json else print_tables)(tables)
    return corpus
