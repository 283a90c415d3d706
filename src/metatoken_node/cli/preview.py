"""metatoken preview"""

import logging
from argparse import Namespace

from PIL import Image

from metatoken_node.camera.ground import why_no_distances
from metatoken_node.camera.regions import check_frame_size
from metatoken_node.cli.console import (
    chosen_camera,
    claim_file,
    load_config,
    print_clear_range,
)
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.outputs.destination import superseding
from metatoken_node.outputs.preview import previewed
from metatoken_node.recordings import first_images, open_recording
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.recordings.images import SUFFIXES

_log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    camera = chosen_camera(config, arguments)
    recording = open_recording(arguments.input, 1, arguments.topic, camera)
    camera = recording.mounted(camera)
    if arguments.out.suffix.lower() not in SUFFIXES:
        raise MetaTokenError(f"--out {arguments.out}: name an image file, such as preview.png")
    lens = configured_lens(camera) or recording.lens
    [image] = first_images(recording, 1)
    with naming(recording.path):
        check_frame_size(*image.shape[1::-1])
        picture = previewed(image, camera, lens)
    with claim_file(arguments, config, recording.files), superseding([arguments.out]):
        Image.fromarray(picture).save(arguments.out)
    if notice := why_no_distances(camera, lens, image.shape[1::-1]):
        _log.warning("%s", notice)
    print_clear_range(camera, lens, (image.shape[1], image.shape[0]))
    print(f"Preview: {arguments.out}")
