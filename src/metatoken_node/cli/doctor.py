"""metatoken doctor"""

import importlib.metadata
import json
import os
import platform
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import asdict
from itertools import chain
from pathlib import Path

import llama_cpp

from metatoken_node.cli.console import claim_file, load_config
from metatoken_node.system.files import replacing
from metatoken_node.tools.doctor.checks import Finding, examine
from metatoken_node.tools.doctor.trials import trials

_PACKAGES = (
    "metatoken",
    "onnx",
    "llama",
    "numpy",
    "opencv",
    "tensorrt",
    "nvidia",
    "lightgbm",
    "av",
)


def run(arguments: Namespace) -> int:
    config, findings = load_config(arguments), []
    with claim_file(arguments, config, ()) if arguments.full else nullcontext():
        for finding in chain(trials(config) if arguments.full else (), examine(config)):
            print(f"{'FIX' if finding.fix else 'ok':<5}{finding.subject}: {finding.detail}")
            if finding.fix:
                print(f"{'':<5}{finding.fix}")
            findings.append(finding)
        if arguments.full:
            _write_report(findings, arguments.out)
            print(f"For a bug report: {arguments.out}")
    return int(any(each.fix for each in findings))


def _write_report(findings: list[Finding], path: Path) -> None:
    """It names neither the host nor the user's home folder."""
    versions = {each.name: each.version for each in importlib.metadata.distributions() if each.name}
    report = {
        "system": platform.platform(),
        "python": platform.python_version(),
        "cores": len(os.sched_getaffinity(0)),
        "llama_cpp_build": llama_cpp.llama_print_system_info().decode(),
        "packages": {
            name: versions[name] for name in sorted(versions) if name.lower().startswith(_PACKAGES)
        },
        "findings": list(map(asdict, findings)),
    }
    with replacing(path) as partial:
        partial.write_text(json.dumps(report, indent=2).replace(f"{Path.home()}/", "~/"))
