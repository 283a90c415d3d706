"""metatoken calibrate-captions"""

from argparse import Namespace
from contextlib import closing
from dataclasses import replace

from metatoken_node.captions.bundle import caption_binding
from metatoken_node.captions.captioner import Captioner, captioning_model
from metatoken_node.captions.describer import named_clip
from metatoken_node.captions.words import WordList
from metatoken_node.cli.console import claim_file, load_config
from metatoken_node.errors import needing_extra
from metatoken_node.training.caption_corpus import Corpus
from metatoken_node.training.photos import categories_of, photo_files, read_photos, title_of

with needing_extra("train", "calibrate-captions"):
    from metatoken_node.training.caption_fit import fit_captions

_SAMPLED_EVERY = 6


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    photos = read_photos(arguments.photos, arguments.hold_out)[: arguments.limit]
    words, clip = WordList.load(config.describe.words), named_clip(config.describe)
    with claim_file(arguments, config, photo_files(arguments.photos, photos)):
        with closing(captioning_model(config.model)) as model:
            corpus = Corpus(arguments.photos, Captioner(model, words), clip)
            captioned = corpus.captioned(photos, "greedy")
            captioned += corpus.captioned(photos[::_SAMPLED_EVERY], "nucleus")
            binding = caption_binding(model)
        bundle = fit_captions(captioned, categories_of(photos), binding, config.describe.clip)
        source = {"fitted_on": (title_of(arguments.photos, len(photos)),)}
        replace(bundle, manifest=bundle.manifest.model_copy(update=source)).save(arguments.out)
    print(f"Bundle: {arguments.out}")
