"""An index of frames that no model has seen."""

import json
from collections import defaultdict

import numpy as np
from containers import encoded

from metatoken_node.fleet import tables
from metatoken_node.sources.vlm.phrases import CLASSES

PICTURE = encoded(np.full((64, 96, 3), 90, np.uint8), "JPEG")
PLAIN = dict.fromkeys(map(tables.class_column, CLASSES), 0.0) | {
    "pedestrians": 0,
    "dark": False,
    "blind": False,
    "calibrated": True,
    "pedestrian_regions": [],
}


def add_recording(folder, path, frames):
    """`frames` are 1 s apart. Each holds the columns that are not plain, and perhaps a gist."""
    folder.mkdir(exist_ok=True)
    tables.start_index(folder)
    own = f"{len(list(folder.glob('parts/*'))):016}-0"
    for start in range(0, len(frames), 100):
        rows, chosen = defaultdict(list), frames[start : start + 100]
        part = f"{own}/{start + len(chosen) - 1:09}"
        for number, frame in enumerate(chosen, start):
            keys = {"recording": path, "part": part, "frame": number, "time_s": number}
            rows["frames"].append(PLAIN | keys | {"stamp_ns": number * 10**9} | frame)
            rows["gists"].append({"gist": np.array(frame.get("gist", [0]), "<f2").tobytes()})
            rows["pictures"].append({"horizon": 0.5, "bonnet": 1, "jpeg": PICTURE})
        tables.write_part(folder / "parts" / part, rows)
    about = {"path": path, "topic": None, "regions": ["far_left", "Lane"]}
    (folder / "parts" / own / tables.DONE).write_text(json.dumps(about))
