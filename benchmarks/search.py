"""What searching costs, and what a few answers lose against asking of every frame.

INDEX=DIR scripts/test -s benchmarks/search.py

DIR is an index of the report drives.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from made_up import add_recording

from metatoken_node import Config
from metatoken_node.config import WatchConfig
from metatoken_node.fleet import tables
from metatoken_node.fleet.events import best_events
from metatoken_node.fleet.index import Index
from metatoken_node.fleet.proxy import MOST_ANSWERS, asked_sparingly
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.questions import Watchlist
from metatoken_node.sources.vlm.source import shown

THINGS = ["a taxi", "a van", "a traffic cone", "a crosswalk", "a palm tree", "a fence", "a church"]
THINGS += ["a shop", "an umbrella", "a bridge"]
QUERIES = [["a bus"], ["a pedestrian", "--where", "dark", "--where", "pedestrian in far_left"]]


def test_a_few_answers_against_all(tmp_path):
    index = Index(Path(os.environ["INDEX"]))
    rows, answers = np.arange(len(index)), []
    with closing(VisionLanguageModel(Config().model)) as model:
        watchlist = Watchlist(model, WatchConfig(things=THINGS))
        for view in map(index.view, rows):
            output = model.ask(shown(view, model.layout), questions=watchlist.questions)
            found = watchlist.sightings(view.image, output.answers)
            answers.append([each.p_present or 0 for each in found])
    np.save(tmp_path / "answers.npy", answers)
    for most in (MOST_ANSWERS, 75):
        frames, events = [], []
        for truth in np.transpose(answers):
            found = asked_sparingly(index, rows, truth.__getitem__, most)
            frames.append(np.isfinite(found[np.argsort(-truth)[:20]]).mean())
            ours, best = (best_events(index, each, 20) for each in (found, truth))
            events.append(
                np.mean([any(a.first <= b.last and b.first <= a.last for a in ours) for b in best])
            )
        print(
            f"\nRESULT {most} answers of {len(rows)}: {np.mean(frames):.0%} of the best 20 frames",
            end="",
        )
        print(f" (least {min(frames):.0%}), and {np.mean(events):.0%} of the best 20 events")


def test_a_million_frames(tmp_path):
    """1,000 recordings. Each is one made-up recording again, with its scores drawn afresh."""
    near = {"pedestrians": 1, "p_person": 0.9, "nearest_m": 8, "pedestrian_regions": ["far_left"]}
    add_recording(
        tmp_path, "/drive.mp4", [near | {"dark": True} if at % 5 == 0 else {} for at in range(1000)]
    )
    [first], random = tmp_path.glob("parts/*"), np.random.default_rng(0)
    tables.join_parts(tmp_path)
    one, parts = tables.read_table(tmp_path / "frames.parquet"), []
    for number in range(1000):
        own = first.with_name(f"{number:016}-0")
        if own != first:
            own.symlink_to(first)
        names = [each.replace(first.name, own.name) for each in one["part"].to_pylist()]
        changes = {"part": names, "p_bus": (random.random(1000) ** 4).astype(np.float32)}
        parts.append(
            pyarrow.table({name: changes.get(name, one[name]) for name in one.column_names})
        )
    pyarrow.parquet.write_table(pyarrow.concat_tables(parts), tmp_path / "frames.parquet", 1 << 17)
    for query in QUERIES:
        start_s = time.perf_counter()
        command = [sys.executable, "-m", "metatoken_node", "search", tmp_path, *query, "--json"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert len(json.loads(process.stdout.read())["hits"]) == 20
        peak_mb = os.wait4(process.pid, 0)[2].ru_maxrss >> 10
        print(f"\nRESULT {query}: {time.perf_counter() - start_s:.2f} s, {peak_mb} MB")
