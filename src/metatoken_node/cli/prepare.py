"""metatoken prepare"""

from argparse import Namespace
from contextlib import closing

from metatoken_node.captions.describer import Describer
from metatoken_node.cli.console import load_config
from metatoken_node.pipeline import Pipeline, warm_up
from metatoken_node.sources.models import Models


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    allowed_to_build = config.model.model_copy(update={"prepared_only": False})
    config = config.model_copy(update={"model": allowed_to_build})
    with closing(Models(config)) as models:
        sources = Pipeline(config, models).sources
        for source in sources.values():
            warm_up(source)
    if arguments.describer:
        Describer(config).close()
    for runner in map(models.runner, sources):
        print(f"Ready for {runner.provider}: {runner.graph.parent}")
