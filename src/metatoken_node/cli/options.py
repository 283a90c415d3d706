"""Every argument, described once. A word after a key's space names a variant."""

from pathlib import Path
from typing import Any

from metatoken_node.cli.values import names, position, rate, size, within

TABLES = (
    "paper",
    "methods",
    "sources",
    "scenes",
    "filters",
    "people",
    "boxes",
    "distances",
    "tracks",
)


def _value(
    metavar: str, text: str, kind: Any = str, default: Any = None, **more: Any
) -> dict[str, Any]:
    told = "" if default in (None, [], 0) else " (default: %(default)s)"
    return {"metavar": metavar, "help": text + told, "type": kind, "default": default, **more}


def _flag(text: str, **more: Any) -> dict[str, Any]:
    return {"action": "store_true", "help": text, **more}


def _choice(text: str, *choices: str, **more: Any) -> dict[str, Any]:
    return {"type": str.lower, "choices": choices, "help": text, **more}


_RATE_HZ = within(0.001, 1000)
OPTIONS: dict[str, dict[str, Any]] = {
    # What is read.
    "--config": _value("FILE", "a YAML config", Path),
    "input": _value("INPUT", "a bag, Waymo segment, image folder, video or image", Path),
    "input refilter": _value(
        "RESULTS", "a replay's, or a bag of the detector's observations", Path
    ),
    "input bench": _value("INPUT", "a recording; by default noise", Path, nargs="?"),
    "inputs": _value("INPUT", "a recording, or a folder of them", Path, nargs="+"),
    "drives": _value("DRIVE", "a labelled recording, or a folder of them", Path, nargs="+"),
    "drives evaluate": _value(
        "DRIVE", "a labelled recording, its saved results, or a folder of either", Path, nargs="+"
    ),
    "a": _value(
        "A", "results of replay or refilter, or a folder with those of several drives", Path
    ),
    "b": _value("B", "results of the same frames, with other settings", Path),
    "photos": _value("PHOTOS", "a folder with COCO labels", Path),
    "images": _value("IMAGE", "an image file", Path, nargs="+"),
    "--topic": _value("NAME", "a bag's image topic, or a Waymo camera (default: FRONT)"),
    "--topic refilter": _value("NAME", "which observations, if there are several"),
    "--fps": _value("N", "times frames that have no timestamps", _RATE_HZ),
    "--fps index": _value("N", "frames to keep a second, at most", _RATE_HZ, 1.0),
    "--start": _value(
        "AT", "the first frame: its number from 0, or a time like 12.5s", position, 0
    ),
    "--end": _value("AT", "stop before this frame or time", position),
    "--live-rate": _value("HZ", "drop frames as a node of this speed would", _RATE_HZ),
    "--pedestrian": _value(
        "A,B",
        "the categories in COCO labels that are pedestrians (default: the usual ones)",
        names,
        action="extend",
    ),
    "--hold-out": _value(
        "N", "keep the photos whose id is divisible by N for evaluating", within(2, 100, int)
    ),
    "--limit": _value("N", "use the first N photos", within(1, 10**6, int)),
    # The camera.
    "--camera": _value("NAME", "one of the config's cameras; for a recording's, see --topic"),
    "--horizon": _value(
        "FRACTION", "the horizon's row as a fraction of the frame's height, from the top", float
    ),
    "--hfov": _value(
        "DEGREES", "the horizontal field of view, for distances without a calibration", float
    ),
    "--bundle": _value("FILE", "a calibration bundle in place of the shipped one", Path),
    # What is written.
    "--out": _value("DIR", "where results go", Path, required=True),
    "--out bundle": _value("BUNDLE", "the file to write", Path, required=True),
    "--out preview": _value("IMAGE", "the picture to write", Path, "preview.png"),
    "--out survey": _value(
        "DIR", "for the config and the picture (default: survey-INPUT; with --json, none)", Path
    ),
    "--out doctor": _value("FILE", "where --full puts its report", Path, "doctor.json"),
    "--overwrite": _flag("replace earlier results"),
    "--json": _flag("print JSON"),
    "--csv": _flag("print CSV"),
    "--coco": _value("FILE", "also write the pedestrians there, as COCO results", Path),
    "--plots": _value("DIR", "also draw plots there", Path),
    "--raw": _flag("write Image, not CompressedImage"),
    "--storage": _choice(
        "the default is sqlite3, which Humble plays with no plugin",
        "sqlite3",
        "mcap",
        default="sqlite3",
    ),
    # Audits.
    "--primary": _value(
        "TOPIC", "its boxes in the bag, or a file of COCO results (default: the bag's only ones)"
    ),
    "--primary index": _value("TOPIC", "also audit the boxes on this topic"),
    "--primary-classes": _value(
        "A,B",
        "its names or numbers for a pedestrian (default: the usual ones)",
        names,
        action="extend",
    ),
    "--primary-threshold": _value("SCORE", "its least score (default: 0.25)", float),
    "--primary-size": _value("WxH", "what its boxes refer to (default: the image's size)"),
    "--saved": _value(
        "RUN", "in place of the models: an earlier replay or audit, or a bag of observations", Path
    ),
    "--export audit": _value("DIR", "also write the frames in dispute there, as COCO", Path),
    "--fail-over": _value(
        "RATE",
        "exit with 3 if the miss rate or the ghost rate is over this, such as 0.1 or 10%%",
        rate,
    ),
    # Searches.
    "--cluster": _value("ADDRESS", "run on this Ray cluster"),
    "index": _value("DIR", "a folder that `index` wrote", Path),
    "query": _value("QUERY", "a thing, or a yes/no question that ends in ?", nargs="?"),
    "--like": _value("FRAME", "in place of a query: an image file, or RECORDING:NUMBER"),
    "--where": _value(
        "CONDITION",
        "such as dark, blind, missed or 'pedestrian within 10 m'; may be given again",
        default=[],
        action="append",
    ),
    "--top": _value("N", "how many events", within(1, 1000, int), 20),
    "--page": _value("FILE", "also write a page of thumbnails", Path),
    "--clips": _value("DIR", "cut each event out to there", Path),
    "--export search": _value("DIR", "write each event's best frame there, as COCO", Path),
    # Fitting and scoring.
    "--frames label": _value("N", "how many to export", within(1, 10_000, int), 200),
    "--refit": _flag("fit the models too, not only scaling and thresholds"),
    "--check-on": _value(
        "DRIVE", "refit, and also set thresholds on these drives", Path, [], nargs="+"
    ),
    "--photos": _value("DIR", "refit, on photos with COCO labels too", Path),
    "--variations": _value(
        "N", "in a refit, altered views of each frame and photo", within(0, 20, int), 2
    ),
    "--miss-budget": _value("SHARE", "the false-clear rate to accept", within(0.0001, 0.5), 0.02),
    "--tables": _choice(
        f"also print these tables: all, {', '.join(TABLES)}",
        "all",
        *TABLES,
        nargs="+",
        default=[],
        metavar="NAME",
    ),
    "--faults": _flag("instead, spoil some frames as failing cameras do"),
    "--reference": _flag("also score DETR-R50 by itself"),
    "--recipe": _choice(
        "fill the paper's tables by its own recipe, with either of its prompts",
        "paper",
        "paper-figure",
    ),
    "--horizon-error": _value(
        "FRACTION", "also score near pedestrians with the horizon this far off", within(0.001, 0.15)
    ),
    # Descriptions.
    "--decoding": _choice("how the text is made (default: greedy)", "greedy", "nucleus", "beam"),
    "--words": _value("FILE", "a word list, such as CHAIR's", Path),
    "--correct": _flag("also drop the doubted objects", default=None),
    "--seed": _value("N", "for nucleus sampling", within(0, 2**32, int), 0),
    "--splits": _flag("also compare feature sets over ten 80/20 splits"),
    # Boards.
    "--size": _value("WxH", "of the noise", size, "1280x720"),
    "--frames bench": _value("N", "how many to time", within(1, 200, int), 50),
    "--describer": _flag("also what the describer needs"),
    "--full": _flag("also try each provider against the CPU, and write a report"),
}
