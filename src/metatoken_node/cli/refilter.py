"""metatoken refilter"""

from argparse import Namespace

from metatoken_node.cli.console import guard_results, load_config, print_states
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs import results
from metatoken_node.refilter import refilter


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out
    if (out / results.OBSERVATIONS).exists():
        raise MetaTokenError(f"{out} holds a replay's results; choose another --out")
    guard_results(arguments, out / results.DETECTIONS, out / results.REPORT)
    print_states(refilter(arguments.input, arguments.topic, config.filter, out))
    print(f"Report: {out / results.REPORT}\nDetections: {out / results.DETECTIONS}")
