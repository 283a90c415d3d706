"""metatoken evaluate-questions"""

from argparse import Namespace
from contextlib import closing
from itertools import chain

from metatoken_node.cli.console import load_config
from metatoken_node.errors import needing_extra
from metatoken_node.evaluation.printing import print_json, print_tables
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.questions import load_question_model
from metatoken_node.training.photos import categories_of, read_photos
from metatoken_node.training.question_corpus import answered, balanced_questions, pope_questions

with needing_extra("train", "evaluate-questions"):
    from metatoken_node.evaluation.questions import question_table


def run(arguments: Namespace) -> None:
    config, photos = load_config(arguments), read_photos(arguments.photos)
    held = read_photos(arguments.photos, arguments.hold_out, "held")[: arguments.limit]
    with closing(VisionLanguageModel(config.model)) as model:
        manifest, meta_model = load_question_model(model, arguments.bundle or config.watch.bundle)
        new = sorted(set(categories_of(photos)) - set(manifest.categories))
        sets = {
            "categories fitted on": balanced_questions(held, manifest.categories),
            "other categories": balanced_questions(held, new),
            **pope_questions(arguments.photos),
        }
        rows = answered(model, photos, list(chain(*sets.values())))
    (print_json if arguments.json else print_tables)([question_table(sets, rows, meta_model)])
