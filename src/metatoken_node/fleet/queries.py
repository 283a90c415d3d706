"""A score for each frame of an index, from words, from another frame, or from conditions alone."""

import logging
from contextlib import closing
from pathlib import Path

import numpy as np

from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet.index import Index, Rows
from metatoken_node.fleet.tables import class_column
from metatoken_node.sources.vlm.phrases import as_thing, box_class
from metatoken_node.types import Floats, Numbers

_log = logging.getLogger(__name__)


def scores_for(index: Index, rows: Rows, phrase: str, config: Config) -> Numbers:
    if name := box_class(phrase):
        return np.asarray(index.column(class_column(name)).to_numpy()[rows], float)
    from metatoken_node.fleet.asking import Asker  # Slow to import.

    asker = Asker(index, as_thing(phrase), config)
    scores = asker.scores(rows)
    asked = np.count_nonzero(~np.isnan(scores))
    _log.info("Asked of %d frames of %d, with %d new answers", asked, len(rows), asker.new_answers)
    return scores


def scores_like(index: Index, rows: Rows, frame: str, config: Config) -> Numbers:
    from metatoken_node.fleet.proxy import likeness  # Slow to import.

    path, _, number = frame.rpartition(":")
    if number.isdecimal() and not Path(frame).exists():
        return likeness(index, rows, _stored_gist(index, Path(path), int(number)))
    return likeness(index, rows, _gist_of(Path(frame), config))


def _stored_gist(index: Index, path: Path, number: int) -> Floats:
    """Of the indexed frame that is nearest."""
    whole = str(path.expanduser().resolve())
    sources = list(index.sources())
    named = [own for source, own in sources if source.path == whole]
    named = named or [own for source, own in sources if source.path.endswith(f"/{path}")]
    if len(named) != 1:
        raise MetaTokenError(
            f"--like: {len(named) or 'no'} recordings in the index are named {path}"
        )
    nearest = named[0][np.argmin(abs(index.frames[named[0]] - number))]
    return np.asarray(next(index.gists(np.array([nearest])))[0])


def _gist_of(image_file: Path, config: Config) -> Floats:
    from metatoken_node.camera.view import Camera
    from metatoken_node.recordings.images import read_image
    from metatoken_node.sources.vlm.model import VisionLanguageModel
    from metatoken_node.sources.vlm.source import gist_of, shown

    view = Camera("", config.camera(), None).view(read_image(image_file), 0)
    with closing(VisionLanguageModel(config.model)) as model:
        return gist_of(model.ask(shown(view, model.layout)))
