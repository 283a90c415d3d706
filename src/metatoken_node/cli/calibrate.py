"""metatoken calibrate"""

from argparse import Namespace
from contextlib import closing
from itertools import chain

from metatoken_node.cli.console import chosen_camera, guard_file, load_config, print_figures
from metatoken_node.errors import needing_extra
from metatoken_node.training.cached_model import CachedModel
from metatoken_node.training.collages import photo_views, staged_views
from metatoken_node.training.labels import read_drives, read_photos
from metatoken_node.training.views import drive_views


def run(arguments: Namespace) -> None:
    with needing_extra("train", "calibrate"):
        from metatoken_node.training.calibration import calibrate

    config, variations = load_config(arguments), arguments.variations
    guard_file(arguments)
    camera = chosen_camera(config, arguments)
    drives = read_drives(arguments.drives, camera, arguments.fps, arguments.topic)
    plans = [drive_views(drive, variations) for drive in drives]
    sources = sorted({drive.name for drive in drives})
    if arguments.photos:
        photos = [
            photo
            for photo in read_photos(arguments.photos)
            if not (arguments.hold_out and photo.is_held_out(arguments.hold_out))
        ]
        plans.append(photo_views(photos, variations))
        plans += [staged_views(drive, photos, variations) for drive in drives]
        sources.append(f"{arguments.photos.resolve().name} ({len(photos)} photos)")
    with closing(CachedModel(config.model)) as model:
        bundle, figures = calibrate(chain(*plans), model, arguments.miss_budget, sources)
    bundle.save(arguments.out)
    print("Out of fold and before filters, on the views that set the thresholds:")
    print_figures(figures)
    print(f"Bundle: {arguments.out}")
