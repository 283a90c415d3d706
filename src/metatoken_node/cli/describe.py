"""metatoken describe"""

import json
import re
import sys
from argparse import Namespace
from dataclasses import asdict

from metatoken_node.captions.describer import Describer, Description
from metatoken_node.cli.console import describing_config
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.recordings.images import read_image

_RED, _GREEN, _PLAIN = "\x1b[1;31m", "\x1b[32m", "\x1b[0m"


def run(arguments: Namespace) -> int:
    """An image that cannot be described is reported, and the others still are."""
    records, failed = [], False
    with Describer(describing_config(arguments)) as describer:
        for path in arguments.images:
            try:
                image = read_image(path)
                with naming(path):
                    description = describer.describe(image, None, arguments.correct, arguments.seed)
            except MetaTokenError as error:
                print(f"metatoken: {error}", file=sys.stderr)
                failed = True
                continue
            records.append({"path": str(path), **asdict(description)})
            if not arguments.json:
                print(
                    f"{_inert(str(path))}\n\n{marked(description, sys.stdout.isatty())}\n",
                    flush=True,
                )
    if arguments.json:
        print(json.dumps({"images": records}, indent=2))
    return int(failed)


def marked(description: Description, in_colour: bool) -> str:
    """Each object is followed by its probability of being hallucinated."""
    parts, end = [], 0
    for each in description.mentions:
        mark = f"{each.word} [{'doubted, ' * each.doubted}{each.p_hallucination:.0%}]"
        colour = _RED if each.doubted else _GREEN
        parts += [
            _inert(description.text[end : each.start]),
            f"{colour}{mark}{_PLAIN}" if in_colour else mark,
        ]
        end = each.end
    parts.append(_inert(description.text[end:]))
    if description.corrected is not None:
        parts.append(f"\n\nCorrected:\n\n{_inert(description.corrected)}")
    return "".join(parts)


def _inert(text: str) -> str:
    """The model can copy text out of a picture, which must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
