"""metatoken calibrate-questions"""

from argparse import Namespace
from contextlib import closing

from metatoken_node.cli.console import claim_file, load_config
from metatoken_node.errors import needing_extra
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.questions import question_binding
from metatoken_node.training.photos import categories_of, photo_files, read_photos, title_of
from metatoken_node.training.question_corpus import answered, balanced_questions, pope_questions

with needing_extra("train", "calibrate-questions"):
    from metatoken_node.training.question_fit import fit_questions


def run(arguments: Namespace) -> None:
    config, every = load_config(arguments), arguments.hold_out
    photos = read_photos(arguments.photos, every)
    categories = [
        name for at, name in enumerate(categories_of(photos), 1) if not every or at % every
    ]
    in_pope = {each.photo for part in pope_questions(arguments.photos).values() for each in part}
    photos = [each for each in photos if each.path.name not in in_pope][: arguments.limit]
    with claim_file(arguments, config, photo_files(arguments.photos, photos)):
        with closing(VisionLanguageModel(config.model)) as model:
            rows = answered(model, photos, balanced_questions(photos, categories))
            binding = question_binding(model)
        manifest, trees = fit_questions(rows, categories, binding)
        source = {"fitted_on": (title_of(arguments.photos, len(photos)),)}
        manifest.model_copy(update=source).save(arguments.out, trees)
    print(f"Bundle: {arguments.out}")
