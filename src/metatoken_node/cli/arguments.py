"""Every command's arguments."""

import argparse
import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "metatoken", description="Pedestrian detection that says how far it can be trusted."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, *options: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--config", type=Path, metavar="FILE", help="a YAML config")
        for option in options:
            sub.add_argument(option, **_OPTIONS[option])  # type: ignore[arg-type]
        return sub

    camera = "--camera", "--horizon", "--hfov", "--topic", "--fps", "--pedestrian"
    recording, span = ("input", *camera), ("--start", "--end")
    summary = "Detect pedestrians in every frame of a recording."
    command("replay", summary, *recording, *span, "--live-rate", "--bundle", "--out", "--overwrite")

    summary = "Judge saved observations with other filter settings, without the model."
    refilter = command("refilter", summary, "--out", "--overwrite")
    refilter.add_argument(
        "input", type=Path, help="a replay's results, or a bag of the detector's observations"
    )
    refilter.add_argument(
        "--topic", metavar="NAME", help="which observations, if there are several"
    )

    summary = "Find where the vehicle's own detector misses people, or sees ghosts."
    _add_primary(command("audit", summary, *recording, *span, "--bundle", "--out", "--overwrite"))

    summary = "Index recordings, to search them later."
    _add_index(command("index", summary, "--camera", "--horizon", "--hfov", "--topic", "--out"))
    _add_search(command("search", "Find events in an index.", "--overwrite"))

    summary = "Write a recording as a ROS 2 bag."
    convert = command("convert", summary, *recording, *span, "--out", "--overwrite")
    convert.add_argument("--raw", action="store_true", help="write Image, not CompressedImage")
    convert.add_argument(
        "--storage",
        type=str.lower,
        choices=("sqlite3", "mcap"),
        default="sqlite3",
        help="default: %(default)s, which Humble plays with no plugin",
    )

    summary = "Find how the camera is mounted, and whether the bundle suits it."
    survey = command(
        "survey",
        summary,
        "input",
        "--camera",
        "--hfov",
        "--topic",
        "--fps",
        "--bundle",
        "--json",
        "--overwrite",
    )
    survey.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where the config and the picture go (default: survey-INPUT, or with --json nowhere)",
    )

    summary = "Draw the horizon and the regions on a frame, without loading the model."
    preview = command(
        "preview", summary, "input", "--camera", "--horizon", "--hfov", "--topic", "--overwrite"
    )
    preview.set_defaults(fps=1)
    preview.add_argument("--out", type=Path, default=Path("preview.png"), metavar="IMAGE")

    summary = "Make a bundle for a camera, and for a miss budget, from labelled drives."
    calibrate = command(
        "calibrate", summary, "drives", *camera, "--bundle", "--hold-out", "--overwrite"
    )
    calibrate.add_argument("--out", type=Path, required=True, metavar="BUNDLE")
    calibrate.add_argument(
        "--refit", action="store_true", help="fit the models too, not only scaling and thresholds"
    )
    calibrate.add_argument(
        "--check-on",
        type=Path,
        nargs="+",
        default=[],
        metavar="DRIVE",
        help="refit, and also set thresholds on these drives",
    )
    calibrate.add_argument(
        "--photos", type=Path, metavar="DIR", help="refit, on photos with COCO labels too"
    )
    calibrate.add_argument(
        "--variations",
        type=_within(0, 20, int),
        default=2,
        metavar="N",
        help="in a refit, altered views of each frame and photo (default: %(default)s)",
    )
    calibrate.add_argument(
        "--miss-budget",
        type=_within(0.0001, 0.5),
        default=0.02,
        metavar="SHARE",
        help="the false-clear rate to accept (default: %(default)s)",
    )

    summary = "Score the detector on labelled drives."
    evaluate = command(
        "evaluate",
        summary,
        "drives",
        *camera,
        *span,
        "--live-rate",
        "--bundle",
        "--json",
        "--overwrite",
    )
    evaluate.add_argument("--plots", type=Path, metavar="DIR", help="also draw two plots there")
    evaluate.add_argument(
        "--faults", action="store_true", help="instead, spoil some frames as failing cameras do"
    )
    evaluate.add_argument("--reference", action="store_true", help="also score DETR-R50")
    evaluate.add_argument(
        "--recipe",
        type=str.lower,
        choices=("paper", "paper-figure"),
        help="fill the paper's tables by its own recipe, with either of its prompts",
    )
    evaluate.add_argument(
        "--horizon-error",
        type=_within(0.001, 0.15),
        metavar="FRACTION",
        help="also score near pedestrians with the horizon this far off",
    )

    summary = "Export a varied sample of frames as COCO, with boxes that DETR-R50 proposes."
    label = command("label", summary, *recording, *span, "--out")
    label.add_argument(
        "--frames",
        type=_within(1, 10_000, int),
        default=200,
        metavar="N",
        help="default: %(default)s",
    )

    summary = "Describe images, and say how likely each named object is to be hallucinated."
    describing = "--decoding", "--words", "--bundle", "--json"
    describe = command("describe", summary, *describing)
    describe.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    describe.add_argument(
        "--correct", action="store_true", default=None, help="also drop the doubted objects"
    )
    describe.add_argument(
        "--seed", type=_within(0, 2**32, int), default=0, metavar="N", help="for nucleus sampling"
    )

    photos = "photos", "--hold-out", "--limit"
    for kind, purpose in (("captions", "describe"), ("questions", "watch.things")):
        summary = f"Make a bundle for {purpose} from photos with COCO labels."
        fit = command(f"calibrate-{kind}", summary, *photos, "--overwrite")
        fit.add_argument("--out", type=Path, required=True, metavar="BUNDLE")
    summary = "Score descriptions and their correction on photos with COCO labels."
    captions = command("evaluate-captions", summary, *photos, *describing, "--overwrite")
    captions.add_argument(
        "--splits", action="store_true", help="also compare feature sets over ten 80/20 splits"
    )
    captions.add_argument(
        "--plots", type=Path, metavar="DIR", help="also draw the LASSO path there"
    )
    summary = "Score yes/no questions on photos with COCO labels, and on POPE."
    command("evaluate-questions", summary, *photos, "--bundle", "--json")

    bench = command(
        "bench", "Time the detector beside stock llama.cpp.", "--camera", "--topic", "--json"
    )
    bench.add_argument("input", type=Path, nargs="?", help="a recording; by default noise")
    bench.add_argument(
        "--size",
        type=_size,
        default="1280x720",
        metavar="WxH",
        help="of the noise (default: %(default)s)",
    )
    bench.add_argument("--frames", type=_within(1, 200, int), default=50, metavar="N")

    summary = "Download, convert and compile all that the node needs to start offline."
    command("prepare", summary).add_argument(
        "--describer", action="store_true", help="also what the describer needs"
    )
    doctor = command("doctor", "Check this board, and say what to fix.", "--overwrite")
    doctor.add_argument(
        "--full",
        action="store_true",
        help="also try each provider against the CPU, and write a report",
    )
    doctor.add_argument(
        "--out", type=Path, default=Path("doctor.json"), metavar="FILE", help="default: %(default)s"
    )
    return parser


def _add_primary(audit: argparse.ArgumentParser) -> None:
    audit.add_argument(
        "--primary",
        metavar="TOPIC",
        help="its boxes in the bag, or a file of COCO results (default: the bag's only ones)",
    )
    audit.add_argument(
        "--primary-classes",
        type=lambda text: text.split(","),
        action="extend",
        metavar="A,B",
        help="its names or numbers for a pedestrian (default: the usual ones)",
    )
    audit.add_argument(
        "--primary-threshold", type=float, metavar="SCORE", help="its least score (default: 0.25)"
    )
    audit.add_argument(
        "--primary-size", metavar="WxH", help="what its boxes refer to (default: the image's size)"
    )
    audit.add_argument(
        "--saved",
        type=Path,
        metavar="RUN",
        help="in place of the models: an earlier replay or audit, or a bag of observations",
    )
    audit.add_argument(
        "--export", type=Path, metavar="DIR", help="also write the frames in dispute there, as COCO"
    )
    audit.add_argument(
        "--fail-over",
        type=_rate,
        metavar="RATE",
        help="exit with 3 if the miss rate or the ghost rate is over this, such as 0.1 or 10%%",
    )


def _add_index(index: argparse.ArgumentParser) -> None:
    index.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="a recording, or a folder of them"
    )
    index.add_argument(
        "--fps",
        type=_within(0.001, 1000),
        default=1.0,
        metavar="N",
        help="frames to keep a second, at most (default: 1)",
    )
    index.add_argument("--primary", metavar="TOPIC", help="also audit the boxes on this topic")
    index.add_argument("--cluster", metavar="ADDRESS", help="run on this Ray cluster")


def _add_search(search: argparse.ArgumentParser) -> None:
    search.add_argument("index", type=Path, metavar="DIR", help="an index")
    search.add_argument("query", nargs="?", help="a thing, or a yes/no question that ends in ?")
    search.add_argument(
        "--like", metavar="FRAME", help="in place of a query: an image file, or RECORDING:NUMBER"
    )
    search.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help="such as dark, blind, missed or 'pedestrian within 10 m'; may be given again",
    )
    search.add_argument(
        "--top", type=_within(1, 1000, int), default=20, metavar="N", help="default: %(default)s"
    )
    form = search.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--csv", action="store_true", help="print CSV")
    search.add_argument("--page", type=Path, metavar="FILE", help="also write a page of thumbnails")
    search.add_argument("--clips", type=Path, metavar="DIR", help="cut each event out to there")
    search.add_argument(
        "--export", type=Path, metavar="DIR", help="write best frames there as COCO"
    )


def _rate(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a rate like 0.1 or 10%")
    return value


def _within(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d{2,4})x(\d{2,4})", text.lower())):
        raise argparse.ArgumentTypeError(f"{text} is not a size like 1920x1080")
    return int(sides[1]), int(sides[2])


def _position(text: str) -> int | timedelta:
    if text.isdecimal():
        return int(text)
    if seconds := re.fullmatch(r"(\d{1,9}(\.\d*)?|\.\d+) ?s", text.lower()):
        return timedelta(seconds=float(seconds[1]))
    raise argparse.ArgumentTypeError(f"{text} is neither a frame, like 120, nor a time, like 12.5s")


_OPTIONS = {
    "input": {"type": Path, "help": "a bag, Waymo segment, image folder, video or image"},
    "drives": {
        "type": Path,
        "nargs": "+",
        "metavar": "DRIVE",
        "help": "a labelled recording, or a folder of them",
    },
    "photos": {"type": Path, "metavar": "PHOTOS", "help": "a folder with COCO labels"},
    "--hold-out": {
        "type": _within(2, 100, int),
        "metavar": "N",
        "help": "keep the photos whose id is divisible by N for evaluating",
    },
    "--limit": {"type": _within(1, 10**6, int), "metavar": "N", "help": "use the first N photos"},
    "--decoding": {
        "type": str.lower,
        "choices": ("greedy", "nucleus", "beam"),
        "help": "default: greedy",
    },
    "--words": {"type": Path, "metavar": "FILE", "help": "a word list, such as CHAIR's"},
    "--camera": {
        "metavar": "NAME",
        "help": "one of the config's cameras; for a recording's, see --topic",
    },
    "--horizon": {
        "type": float,
        "metavar": "FRACTION",
        "help": "the horizon's row as a fraction of the frame's height, from the top",
    },
    "--hfov": {
        "type": float,
        "metavar": "DEGREES",
        "help": "the horizontal field of view, for distances without a calibration",
    },
    "--pedestrian": {
        "type": lambda text: text.split(","),
        "action": "extend",
        "metavar": "A,B",
        "help": "the categories in COCO labels that are pedestrians (default: the usual ones)",
    },
    "--bundle": {"type": Path, "metavar": "FILE", "help": "a bundle in place of the shipped one"},
    "--overwrite": {"action": "store_true", "help": "replace earlier results"},
    "--json": {"action": "store_true", "help": "print JSON"},
    "--out": {"type": Path, "required": True, "metavar": "DIR", "help": "where results go"},
    "--topic": {
        "metavar": "NAME",
        "help": "a bag's image topic, or a Waymo camera (default: FRONT)",
    },
    "--fps": {
        "type": _within(0.001, 1000),
        "metavar": "N",
        "help": "times frames that have no timestamps",
    },
    "--start": {
        "type": _position,
        "default": 0,
        "metavar": "AT",
        "help": "the first frame: its number from 0, or a time such as 12.5s",
    },
    "--end": {"type": _position, "metavar": "AT", "help": "stop before this frame or time"},
    "--live-rate": {
        "type": _within(0.001, 1000),
        "metavar": "HZ",
        "help": "drop frames as a node of this speed would",
    },
}
