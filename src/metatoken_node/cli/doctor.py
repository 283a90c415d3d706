"""metatoken doctor"""

from argparse import Namespace

from metatoken_node.cli.console import load_config
from metatoken_node.tools.doctor import examine


def run(arguments: Namespace) -> int:
    healthy = True
    for finding in examine(load_config(arguments)):
        print(f"{'FIX' if finding.fix else 'ok':<5}{finding.subject}: {finding.detail}")
        if finding.fix:
            print(f"{'':<5}{finding.fix}")
            healthy = False
    return 0 if healthy else 1
