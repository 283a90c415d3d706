"""metatoken evaluate"""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from metatoken_node.camera.regions import BANDS
from metatoken_node.cli.console import chosen_camera, chosen_frames, claim, load_config
from metatoken_node.config import CameraConfig, Config, FilterConfig
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.evaluation.figures import Estimate, Outcomes, Table
from metatoken_node.evaluation.printing import cell, print_json, print_tables
from metatoken_node.evaluation.recipes import Recipe, paper_model
from metatoken_node.evaluation.runs import Run, Runner
from metatoken_node.evaluation.saved import saved_runs
from metatoken_node.outputs.destination import superseding
from metatoken_node.outputs.saved import results_in
from metatoken_node.outputs.walking import walk
from metatoken_node.sources.models import Models
from metatoken_node.training.cached_model import CachedModel, CachedModels
from metatoken_node.training.labels import Drive, files_of, read_drives

with needing_extra("train", "evaluate"):
    from metatoken_node.evaluation import people, plots, regions
    from metatoken_node.evaluation.distances import distance_table
    from metatoken_node.evaluation.faults import fault_table
    from metatoken_node.evaluation.methods import ScoredRegions, filtered
    from metatoken_node.evaluation.paper import paper_tables
    from metatoken_node.evaluation.sources import source_table
    from metatoken_node.evaluation.tracks import track_table


_TITLES = {
    "f1": "F1",
    "recall": "Regions with a pedestrian that were found",
    "precision": "Alarms that were right",
    "false_clear": "Regions with a pedestrian called clear",
    "unknown": "Regions left unknown",
}


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    camera = chosen_camera(config, arguments)
    if folders := _saved(arguments.drives):
        _score_saved(arguments, config, folders)
        return
    drives = read_drives(arguments.drives, camera, arguments.fps, arguments.topic)
    if arguments.faults:
        if arguments.plots or arguments.reference or arguments.recipe or arguments.horizon_error:
            raise MetaTokenError(
                "--faults prints only its own table; leave the other tables' options out"
            )
        with closing(Models(config.with_camera("front", camera))) as models:
            table = fault_table(drives, chosen_frames(arguments), config, models)
        (print_json if arguments.json else print_tables)([table])
        return
    pictures = [arguments.plots / name for name in plots.NAMES if arguments.plots]
    with claim(arguments, config, pictures, files_of(drives)):
        scored = ScoredRegions.of(_runs(arguments, config, camera, drives))
        by_method = regions.outcomes_by_method(scored, config.filter)
        _print(arguments, scored, by_method, _tables(arguments, config.filter, scored, by_method))
        if pictures:
            with superseding(pictures):
                plots.draw_plots(by_method, arguments.plots)


def _saved(paths: Sequence[Path]) -> list[Path]:
    """Results that lie inside a recording, or beside some, are not what is meant."""
    found = [[] if _has_recordings(path) else results_in(path) for path in paths]
    if any(found) and not all(found):
        raise MetaTokenError("give either recordings or saved results, not both")
    return list(dict.fromkeys(each.resolve() for own in found for each in own))


def _has_recordings(path: Path) -> bool:
    return not (path.is_dir() and results_in(path)) or bool(walk([path], lambda _: None))


def _score_saved(arguments: Namespace, config: Config, folders: Sequence[Path]) -> None:
    idle = ("json", "tables", "drives", "command")
    if given := [name for name, value in vars(arguments).items() if value and name not in idle]:
        raise MetaTokenError(
            f"saved results are scored as they are; leave --{given[0].replace('_', '-')} out"
        )
    scored = ScoredRegions.of(saved_runs(folders))
    if not len(scored.truth):
        raise MetaTokenError(f"{folders[0]}: cannot be scored: its recording had no labels")
    by_method = {regions.DETECTOR: scored.outcomes(filtered(config.filter))}
    tables = _tables(arguments, config.filter, scored, by_method)
    kept = "methods", "scenes", "people", "boxes"
    _print(arguments, scored, by_method, {name: tables[name] for name in kept})


def _runs(
    arguments: Namespace, config: Config, camera: CameraConfig, drives: Sequence[Drive]
) -> list[Run]:
    paper = None
    with ExitStack() as owned:
        models = owned.enter_context(closing(CachedModels(config.with_camera("front", camera))))
        if arguments.recipe:
            paper_config = paper_model(config.model, arguments.recipe)
            paper = Recipe(owned.enter_context(closing(CachedModel(paper_config))))
        runner = Runner(config, models, paper, arguments.reference, arguments.horizon_error)
        return runner.run(drives, chosen_frames(arguments))


def _tables(
    arguments: Namespace,
    filters: FilterConfig,
    scored: ScoredRegions,
    by_method: Mapping[str, Outcomes],
) -> dict[str, Callable[[], Sequence[Table]]]:
    """Each is worked out only if it is asked for."""
    runs = scored.runs
    recipe = f"the recipe {arguments.recipe}" if arguments.recipe else "our prompt, less its bias"
    return {
        "paper": lambda: list(paper_tables(runs, filters, recipe)),
        "methods": lambda: [regions.method_table(scored, by_method)],
        "sources": lambda: [source_table(scored, by_method, filters)],
        "scenes": lambda: [regions.scene_table(scored, by_method)],
        "filters": lambda: [regions.filter_table(runs, filters)],
        "people": lambda: [people.people_table(runs, filters)],
        "boxes": lambda: [people.box_table(runs, filters)],
        "distances": lambda: [distance_table(runs, filters)],
        "tracks": lambda: [track_table(runs, filters)],
    }


def _print(
    arguments: Namespace,
    scored: ScoredRegions,
    by_method: Mapping[str, Outcomes],
    tables: Mapping[str, Callable[[], Sequence[Table]]],
) -> None:
    implied = {
        "paper": arguments.recipe,
        "methods": arguments.reference,
        "people": arguments.horizon_error,
    }
    asked = {*arguments.tables, *(name for name, option in implied.items() if option)}
    if absent := sorted(asked - tables.keys() - {"all"}):
        raise MetaTokenError(f"--tables {absent[0]} needs the recordings, not saved results")
    wants_all = "all" in asked or (arguments.json and not arguments.tables)
    chosen = [
        each for name, make in tables.items() if wants_all or name in asked for each in make()
    ]
    if arguments.json:
        print_json(chosen)
        return
    _print_summary(scored, by_method[regions.DETECTOR])
    print_tables(chosen)
    if not chosen:
        print(f"For more, add --tables with all, or any of: {', '.join(tables)}.")


def _print_summary(scored: ScoredRegions, outcomes: Outcomes) -> None:
    drives, frames = len(set(outcomes.drives)), len({tuple(each) for each in scored.where[:, :2]})
    print(
        f"{drives} drive{'s' * (drives != 1)}, {frames} frames, "
        f"{len(outcomes.truth)} scored regions, {outcomes.truth.sum()} with a pedestrian.\n"
    )
    bands = scored.column(lambda _run, _seen, region: region.band)
    parts = {"all": outcomes} | {band: outcomes[bands == band] for band in BANDS}
    rows = {name: each.row(*_TITLES) for name, each in parts.items()}
    print(f"{'':43}{'all':23}{'far':9}close")
    for name, title in _TITLES.items():
        whole, *by_band = (each[name] for each in rows.values())
        far, close = (
            cell(name, each.value if isinstance(each, Estimate) else None) for each in by_band
        )
        print(f"{title:43}{cell(name, whole):23}{far:9}{close}")
    print("Brackets hold 95% intervals, by drive.\n" if drives > 1 else "")
