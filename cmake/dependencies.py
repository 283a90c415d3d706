"""Print what pip must install for the nodes, or nothing if this Python has it all.

Nothing of theirs is imported: a GPU build cannot be, on a machine that has no driver.
"""

import re
from importlib import metadata
from pathlib import Path

PROJECT = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")


def listed(key: str) -> list[str]:
    """Python 3.10 has no TOML reader."""
    body = re.split(rf"^{key} = \[", PROJECT, flags=re.MULTILINE)[1].partition("]\n")[0]
    return re.findall('"(.*?)"', body)


def version_of(name: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=name)), None)


def is_met(text: str) -> bool:
    if not version_of("packaging"):  # ONNX Runtime needs it too.
        return False
    from packaging.requirements import Requirement

    wanted = Requirement(text)
    if wanted.marker and not wanted.marker.evaluate():
        return True
    version = version_of(wanted.name)
    return bool(version and wanted.specifier.contains(version, prereleases=True))


needed = listed("dependencies")
if version_of("onnxruntime-gpu"):  # The CPU build would be installed over it.
    needed = [each for each in needed if not each.startswith("onnxruntime")]
if not all(map(is_met, needed)):
    # ROS's messages, and JetPack's ONNX Runtime, are built against the NumPy that is there.
    pins = ["numpy<2"] if (version_of("numpy") or "").startswith("1.") else []
    print(*needed, *listed("train"), *listed("fleet"), *pins, sep="\n")
