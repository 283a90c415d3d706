"""The language model's process. It ends when its standard input does, as its parent's end."""

import logging
import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from metatoken_node.errors import MetaTokenError
from metatoken_node.pipeline import open_source, read_bundles, warm_up
from metatoken_node.sources.models import Models
from metatoken_node.system.files import discard_unfinished


def serve(parent: Connection) -> None:
    """Given a config, says what it runs on. Then gives evidence for views."""
    try:
        config = parent.recv()
        source = open_source("vlm", config, read_bundles(config), Models(config))
        warm_up(source)
    except (MetaTokenError, OSError) as error:
        parent.send(MetaTokenError(str(error)))
        return
    parent.send(source.hardware)
    while True:
        parent.send(source.observe(parent.recv()))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    discard_unfinished()
    os._exit(0)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("metatoken_node").setLevel(logging.INFO)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
