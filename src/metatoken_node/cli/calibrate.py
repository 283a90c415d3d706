"""metatoken calibrate"""

from argparse import Namespace
from contextlib import closing
from importlib.util import find_spec

from metatoken_node.cli.console import chosen_camera, guard_results, load_config, print_figures
from metatoken_node.errors import MetaTokenError
from metatoken_node.training.cached_model import CachedModel
from metatoken_node.training.collages import photo_views, staged_views
from metatoken_node.training.labels import read_drives, read_labelled_images
from metatoken_node.training.views import drive_views


def run(arguments: Namespace) -> None:
    if not find_spec("sklearn"):
        raise MetaTokenError('calibrate needs scikit-learn: run pip install ".[train]" in a clone')
    from metatoken_node.training.calibration import calibrate

    config = load_config(arguments)
    guard_results(arguments, arguments.out)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    drives = read_drives(arguments.drives, chosen_camera(config, arguments))
    plans = [view for drive in drives for view in drive_views(drive, arguments.variations)]
    sources = sorted({drive.name for drive in drives})
    if arguments.photos:
        photos = [
            photo
            for photo in read_labelled_images(arguments.photos)
            if not arguments.hold_out or photo.record.id % arguments.hold_out
        ]
        plans += photo_views(photos, arguments.variations)
        plans += [
            view for each in drives for view in staged_views(each, photos, arguments.variations)
        ]
        sources.append(f"{arguments.photos.resolve().name} ({len(photos)} photos)")
    with closing(CachedModel(config.model)) as model:
        bundle, figures = calibrate(plans, model, arguments.miss_budget, sources)
    bundle.save(arguments.out)
    print("Out of fold and before filters, on the views that set the thresholds:")
    print_figures(figures)
    print(f"Bundle: {arguments.out}")
