"""Arguments in, one-line errors out. Commands import what they need, so that --help is quick."""

import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from metatoken_node.cli.arguments import build_parser
from metatoken_node.errors import MetaTokenError
from metatoken_node.system.stopping import Stopped, stoppable


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name is printed as the bytes it has.
        sys.stdout.reconfigure(errors="surrogateescape")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("metatoken_node").setLevel(logging.INFO)
    try:
        with stoppable():
            module = import_module(f"metatoken_node.cli.{arguments.command.replace('-', '_')}")
            return int(module.run(arguments) or 0)
    except MetaTokenError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except Stopped as stopped:
        print("metatoken: interrupted", file=sys.stderr)
        return stopped.exit_status
    print(f"metatoken: {' '.join(message.splitlines())}", file=sys.stderr)
    return 1
