"""metatoken calibrate"""

import logging
from argparse import Namespace
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from metatoken_node.cli.console import chosen_camera, claim_file, load_config
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.fusion.bundle import Bundle, bundle_path
from metatoken_node.recordings.coco import CocoEntry
from metatoken_node.training.cached_model import CachedModels
from metatoken_node.training.collages import photo_scenes, staged_scenes
from metatoken_node.training.cut_outs import cut_outs
from metatoken_node.training.labels import Drive, files_of, read_drives
from metatoken_node.training.photos import photo_files, read_photos, title_of
from metatoken_node.training.samples import Sample, run_sources
from metatoken_node.training.scenes import drive_scenes, misframed_scenes
from metatoken_node.types import SOURCES, SourceName

with needing_extra("train", "calibrate"):
    from metatoken_node.evaluation.comparison import compare_bundles
    from metatoken_node.evaluation.printing import print_tables
    from metatoken_node.training.ageing_fit import with_half_life
    from metatoken_node.training.calibration import recalibrate
    from metatoken_node.training.fitting import fit_bundle

_CAMERA = "front"
_log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    camera = chosen_camera(config, arguments)
    drives, checks = (
        read_drives(paths, camera, arguments.fps, arguments.topic)
        for paths in (arguments.drives, arguments.check_on)
    )
    if shared := {each.name for each in drives} & {each.name for each in checks}:
        raise MetaTokenError(f"--check-on: {min(shared)} is among the drives to fit on")
    photos, read = [], files_of([*drives, *checks])
    if arguments.photos:
        photos = read_photos(arguments.photos, arguments.hold_out)
        read += photo_files(arguments.photos, photos)
    with closing(CachedModels(config.with_camera(_CAMERA, camera))) as models:
        refits = arguments.refit or arguments.photos or checks
        start = None if refits else _starting_bundle(models)
        with claim_file(arguments, config, [*read, start[0]] if start else read):
            if start:
                bundle = _recalibrated(start[1], drives, models, arguments.miss_budget)
            else:
                bundle = _fitted(drives, checks, photos, models, arguments)
            bundle.save(arguments.out)
    print(f"{bundle.manifest.miss_budget}\nBundle: {arguments.out}")


def _starting_bundle(models: CachedModels) -> tuple[Path, Bundle] | None:
    config = models.config
    try:
        path = bundle_path(config, _CAMERA)
        return path, Bundle.load(path, models, config.sources)
    except MetaTokenError:
        if config.camera().bundle:
            raise
        _log.info("No shipped bundle suits these settings, so a whole one is fitted")
        return None


def _recalibrated(
    base: Bundle, drives: Sequence[Drive], models: CachedModels, budget: float
) -> Bundle:
    samples = _recorded(drives, models, base.manifest.sources)
    bundle, before, after = recalibrate(base, samples, models, budget)
    print_tables([compare_bundles(before, after)])
    return _noting(with_half_life(bundle, samples, models), thresholds_from=_names(drives))


def _fitted(
    drives: Sequence[Drive],
    checks: Sequence[Drive],
    photos: Sequence[CocoEntry],
    models: CachedModels,
    arguments: Namespace,
) -> Bundle:
    variations, sources = arguments.variations, _names(drives)
    plans = [drive_scenes(drive, variations) for drive in drives]
    if photos:
        if any(photo.labels is None for photo in photos):
            raise MetaTokenError(f"{arguments.photos}: has no category named pedestrian or person")
        plans.append(photo_scenes(photos, variations))
        people = cut_outs(photos)
        plans += [staged_scenes(drive, people, variations) for drive in drives]
        sources += (title_of(arguments.photos, len(photos)),)
    names = models.config.sources or SOURCES
    samples, checked = run_sources(chain(*plans), models, names), _recorded(checks, models, names)
    checked += run_sources(chain(*map(misframed_scenes, checks)), models, names)
    bundle = fit_bundle(samples, checked, models, names, arguments.miss_budget)
    bundle = with_half_life(bundle, checked, models)
    return _noting(bundle, fitted_on=sources, thresholds_from=_names([*drives, *checks]))


def _recorded(
    drives: Sequence[Drive], models: CachedModels, names: Collection[SourceName]
) -> list[Sample]:
    return run_sources(chain(*(drive_scenes(drive, 0) for drive in drives)), models, names)


def _names(drives: Sequence[Drive]) -> tuple[str, ...]:
    return tuple(sorted({drive.title for drive in drives}))


def _noting(bundle: Bundle, **sources: tuple[str, ...]) -> Bundle:
    return replace(bundle, manifest=bundle.manifest.model_copy(update=sources))
