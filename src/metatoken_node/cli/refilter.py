"""metatoken refilter"""

from argparse import Namespace

from metatoken_node.cli.console import claim, load_config, print_states
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs import names
from metatoken_node.tools.refilter import SavedRun, refilter


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out
    if (out / names.OBSERVATIONS).exists():
        raise MetaTokenError(f"{out} holds a replay's results; choose another --out")
    saved = SavedRun(arguments.input, arguments.topic)
    with claim(arguments, config, [out / name for name in names.OF_REFILTER], saved.files):
        print_states(refilter(saved, config, out))
    print(f"Report: {out / names.REPORT}\nDetections: {out / names.DETECTIONS}")
