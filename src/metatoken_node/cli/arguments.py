"""The commands, by job, each with its arguments and an example."""

import argparse
from typing import NamedTuple

from metatoken_node import __version__
from metatoken_node.cli.options import OPTIONS


class Command(NamedTuple):
    summary: str
    example: str
    options: tuple[str, ...]


_VIEW = "--config", "--camera", "--horizon", "--hfov", "--topic"
_CAMERA, _SPAN, _OUT = (
    (*_VIEW, "--fps", "--pedestrian"),
    ("--start", "--end"),
    ("--out", "--overwrite"),
)
_PRIMARY = "--primary", "--primary-classes", "--primary-threshold", "--primary-size"
_REFIT = "--refit", "--check-on", "--photos", "--variations", "--hold-out"
_STUDIES = "--tables", "--faults", "--reference", "--recipe", "--horizon-error", "--plots"
_PHOTOS = "photos", "--config", "--hold-out", "--limit"
_DESCRIBING = "--decoding", "--words", "--bundle", "--json"
JOBS = {
    "Look at a drive": {
        "replay": Command(
            "Find the pedestrians in a recording, and write a report.",
            "drive.mcap --out out",
            ("input", *_OUT, *_CAMERA, *_SPAN, "--live-rate", "--bundle", "--coco"),
        ),
        "survey": Command(
            "Find a camera's mounting, and whether the bundle suits it.",
            "drive.mp4 --hfov 100",
            (
                "input",
                "--out survey",
                "--overwrite",
                "--json",
                "--config",
                "--camera",
                "--hfov",
                "--topic",
                "--fps",
                "--bundle",
            ),
        ),
        "preview": Command(
            "Draw the horizon and the regions on a frame.",
            "drive.mp4 --horizon 0.55",
            ("input", "--out preview", "--overwrite", *_VIEW),
        ),
        "convert": Command(
            "Write a recording as a ROS 2 bag.",
            "segment.tfrecord --out segment",
            ("input", *_OUT, *_CAMERA, *_SPAN, "--raw", "--storage"),
        ),
    },
    "Check your own detector, and search a fleet": {
        "audit": Command(
            "Find where your detector misses people, or sees ghosts.",
            "drive.mcap --primary /yolo/detections --out audit",
            (
                "input",
                *_OUT,
                *_PRIMARY,
                "--saved",
                "--export audit",
                "--fail-over",
                *_CAMERA,
                *_SPAN,
                "--bundle",
            ),
        ),
        "index": Command(
            "Index recordings, to search them later.",
            "recordings/ --out index",
            ("inputs", "--out", "--fps index", "--primary index", "--cluster", *_VIEW),
        ),
        "search": Command(
            "Find events in an index.",
            "index 'a cyclist' --where dark --page cyclists.html",
            (
                "index",
                "query",
                "--like",
                "--where",
                "--top",
                "--json",
                "--csv",
                "--page",
                "--clips",
                "--export search",
                "--overwrite",
                "--config",
            ),
        ),
    },
    "Measure and tune": {
        "evaluate": Command(
            "Score the detector on labelled drives, or on saved results.",
            "drives/ --tables scenes people",
            (
                "drives evaluate",
                "--json",
                *_STUDIES,
                "--overwrite",
                *_CAMERA,
                *_SPAN,
                "--live-rate",
                "--bundle",
            ),
        ),
        "refilter": Command(
            "Judge a replay again with other filter settings.",
            "out --config try.yaml --out out-try",
            ("input refilter", *_OUT, "--config", "--topic refilter"),
        ),
        "compare": Command(
            "Say which of two sets of results is better.", "out out-try", ("a", "b", "--json")
        ),
        "label": Command(
            "Export varied frames with proposed boxes, to correct.",
            "drive.mcap --out sample",
            ("input", "--out", "--frames label", *_CAMERA, *_SPAN),
        ),
        "calibrate": Command(
            "Make a bundle for a camera from labelled drives.",
            "sample --miss-budget 0.01 --out my.bundle",
            (
                "drives",
                "--out bundle",
                "--overwrite",
                "--miss-budget",
                *_REFIT,
                *_CAMERA,
                "--bundle",
            ),
        ),
    },
    "Descriptions and questions": {
        "describe": Command(
            "Describe images, and mark the objects that may be made up.",
            "street.jpg --correct",
            ("images", "--config", "--correct", "--seed", *_DESCRIBING),
        ),
        "calibrate-captions": Command(
            "Make a bundle for describe from labelled photos.",
            "coco/ --hold-out 5 --out captions.bundle",
            (*_PHOTOS, "--out bundle", "--overwrite"),
        ),
        "calibrate-questions": Command(
            "Make a bundle for watch.things from labelled photos.",
            "coco/ --hold-out 5 --out questions.bundle",
            (*_PHOTOS, "--out bundle", "--overwrite"),
        ),
        "evaluate-captions": Command(
            "Score descriptions and their correction.",
            "coco/ --hold-out 5",
            (*_PHOTOS, *_DESCRIBING, "--splits", "--plots", "--overwrite"),
        ),
        "evaluate-questions": Command(
            "Score yes/no questions on labelled photos, and on POPE.",
            "coco/ --hold-out 5",
            (*_PHOTOS, "--bundle", "--json"),
        ),
    },
    "Set up a board": {
        "prepare": Command(
            "Fetch and convert all that the node needs to start offline.",
            "--config params.yaml",
            ("--config", "--describer"),
        ),
        "doctor": Command(
            "Check this board, and say what to fix.",
            "--config params.yaml --full",
            ("--config", "--full", "--out doctor", "--overwrite"),
        ),
        "bench": Command(
            "Time the detector beside stock llama.cpp.",
            "drive.mp4 --json",
            (
                "input bench",
                "--config",
                "--camera",
                "--topic",
                "--size",
                "--frames bench",
                "--json",
            ),
        ),
    },
}


def build_parser() -> argparse.ArgumentParser:
    listed = (
        "\n".join([f"{job}:", *(f"  {name:21}{each.summary}" for name, each in own.items())])
        for job, own in JOBS.items()
    )
    parser = argparse.ArgumentParser(
        "metatoken",
        description="\n\n".join(
            ["Pedestrian detection that says how far it can be trusted.", *listed]
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"metatoken {__version__}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", help="each has its own --help"
    )
    for name, command in (each for own in JOBS.values() for each in own.items()):
        own = commands.add_parser(
            name,
            description=command.summary,
            epilog=f"example:\n  metatoken {name} {command.example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        forms = own.add_mutually_exclusive_group() if "--csv" in command.options else own
        for key in command.options:
            (forms if key in ("--json", "--csv") else own).add_argument(
                key.split()[0], **OPTIONS[key]
            )
    return parser
