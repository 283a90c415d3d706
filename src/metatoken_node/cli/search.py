"""metatoken search"""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet import listing
from metatoken_node.fleet.conditions import meeting
from metatoken_node.fleet.events import best_events
from metatoken_node.fleet.index import Index
from metatoken_node.fleet.queries import scores_for, scores_like
from metatoken_node.system.files import replacing
from metatoken_node.types import Numbers

_LONGEST_QUERY = 120


def run(arguments: Namespace) -> int:
    query, clips, export = (arguments.query or "").strip(), arguments.clips, arguments.export
    if bool(query) + bool(arguments.like) != 1 and (query or not arguments.where):
        raise MetaTokenError("give a query or --like, or only --where")
    if len(query) > _LONGEST_QUERY:
        raise MetaTokenError(f"the query has {len(query)} letters; the limit is {_LONGEST_QUERY}")
    index = Index(arguments.index)
    with ExitStack() as claimed:
        if clips or export or arguments.page:
            _claim(arguments, claimed)
        hits = best_events(index, _scores(arguments, index, query), arguments.top)
        records = [listing.record(index, each) for each in hits]
        if arguments.json:
            print(json.dumps({"hits": records}, indent=2))
        elif arguments.csv:
            listing.write_csv(records, sys.stdout)
        else:
            print(listing.table(records))
        if arguments.page:
            title = ", ".join(filter(None, [query, arguments.like, *arguments.where]))
            with replacing(arguments.page) as partial:
                partial.write_text(listing.page(index, title, hits, records), encoding="utf-8")
        if not (clips or export):
            return 0
        from metatoken_node.fleet.clips import cut_clips, export_frames  # Slow to import.

        failed = cut_clips(index, hits, records, clips) if clips else 0
        failed += export_frames(index, hits, records, export) if export else 0
    return int(failed > 0)


def _scores(arguments: Namespace, index: Index, query: str) -> Numbers:
    config = Config.load(arguments.config) if arguments.config else Config()
    scores = meeting(index, arguments.where).astype(float)
    rows = np.flatnonzero(scores)
    if len(rows) and query:
        scores[rows] = scores_for(index, rows, query, config)
    elif len(rows) and arguments.like:
        scores[rows] = scores_like(index, rows, arguments.like, config)
    return scores


def _claim(arguments: Namespace, held: ExitStack) -> None:
    # These are slow to import, and a plain search needs neither.
    from metatoken_node.outputs.coco import LABELS, check_unused
    from metatoken_node.outputs.destination import claimed

    page, targets = arguments.page, []
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise MetaTokenError(f"--page {page} should end in .html")
    for option in ("clips", "export"):
        if folder := vars(arguments)[option]:
            check_unused(folder, f"--{option}")
            targets.append(folder / LABELS)
    if len(set(map(Path.resolve, targets))) < len(targets):
        raise MetaTokenError("--clips and --export need a folder each")
    held.enter_context(claimed([*targets, *filter(None, [page])], (), arguments.overwrite))
