"""metatoken evaluate"""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing

from metatoken_node.cli.console import chosen_camera, chosen_frames, claim, load_config
from metatoken_node.config import CameraConfig, Config
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.evaluation.figures import Outcomes
from metatoken_node.evaluation.printing import print_json, print_tables
from metatoken_node.evaluation.recipes import Recipe, paper_model
from metatoken_node.evaluation.runs import Runner
from metatoken_node.outputs.destination import superseding
from metatoken_node.sources.models import Models
from metatoken_node.training.cached_model import CachedModel, CachedModels
from metatoken_node.training.labels import Drive, files_of, read_drives

with needing_extra("train", "evaluate"):
    from metatoken_node.evaluation import people, plots, regions
    from metatoken_node.evaluation.distances import distance_table
    from metatoken_node.evaluation.faults import fault_table
    from metatoken_node.evaluation.methods import ScoredRegions
    from metatoken_node.evaluation.paper import paper_tables
    from metatoken_node.evaluation.sources import source_table
    from metatoken_node.evaluation.tracks import track_table


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    camera = chosen_camera(config, arguments)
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
        by_method = _print_tables(arguments, config, camera, drives)
        if pictures:
            with superseding(pictures):
                plots.draw_plots(by_method, arguments.plots)


def _print_tables(
    arguments: Namespace, config: Config, camera: CameraConfig, drives: Sequence[Drive]
) -> dict[str, Outcomes]:
    paper = None
    with ExitStack() as owned:
        models = owned.enter_context(closing(CachedModels(config.with_camera("front", camera))))
        if arguments.recipe:
            paper_config = paper_model(config.model, arguments.recipe)
            paper = Recipe(owned.enter_context(closing(CachedModel(paper_config))))
        runner = Runner(config, models, paper, arguments.reference, arguments.horizon_error)
        runs = runner.run(drives, chosen_frames(arguments))
    scored, filters = ScoredRegions.of(runs), config.filter
    by_method = regions.outcomes_by_method(scored, filters)
    recipe = f"the recipe {arguments.recipe}" if paper else "our prompt, less its bias"
    (print_json if arguments.json else print_tables)(
        [
            *paper_tables(runs, filters, recipe),
            regions.method_table(scored, by_method),
            source_table(scored, by_method, filters),
            regions.scene_table(scored, by_method),
            regions.filter_table(runs, filters),
            people.people_table(runs, filters),
            people.box_table(runs, filters),
            distance_table(runs, filters),
            track_table(runs, filters),
        ]
    )
    return by_method
