"""How near the surveyed horizon comes to the stated one.

scripts/test -s benchmarks/survey.py
"""

from contextlib import closing

import numpy as np
from scenes import DATA

from metatoken_node import Config
from metatoken_node.recordings import open_recording
from metatoken_node.sources.models import Models
from metatoken_node.survey.looking import survey

DRIVES = sorted(DATA.glob("driving/waymo-*"))[9:] + sorted(DATA.glob("driving/camvid-*"))


def test_report_drives():
    errors = []
    with closing(Models(Config())) as models:
        for recording in map(open_recording, DRIVES):
            found, stated = survey(recording, models.boxes), recording.description.horizon
            errors.append(found.sure.horizon - stated if found.sure else np.nan)
            print(recording.title, f"{errors[-1]:+.3f}", found.estimate, found.bonnet, found.turns)
    within, null = np.sum(np.abs(errors) <= 0.03), np.isnan(errors).sum()
    print(f"\nRESULT of {len(errors)}: {within} within 0.03, {null} null")
    print(
        f"RESULT median {np.nanmedian(np.abs(errors)):.3f}, worst {np.nanmax(np.abs(errors)):.3f}"
    )
