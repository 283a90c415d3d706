"""Fit calibration/sight.bundle, from a folder that holds driving/ and coco/.

The first nine Waymo drives set its thresholds, and are not fitted on.
"""

import sys
from itertools import chain
from pathlib import Path

from metatoken_node.config import CameraConfig, Config
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.sight import SHIPPED_SIGHT
from metatoken_node.training.collages import photo_scenes
from metatoken_node.training.labels import read_drives
from metatoken_node.training.photos import read_photos, title_of
from metatoken_node.training.scenes import drive_scenes
from metatoken_node.training.sight_fit import fit_sight, lesson

data, model = Path(sys.argv[1]), BoxModel(Config())
drives, checks = (
    read_drives(paths, CameraConfig())
    for paths in (sorted(data.glob("driving/jaad-*")), sorted(data.glob("driving/waymo-*"))[:9])
)
photos = read_photos(data / "coco", hold_out=5)
plans = chain(*(drive_scenes(each, 10) for each in drives), photo_scenes(photos, 3))
lessons = (lesson(plan, model, seed) for seed, plan in enumerate(plans))
healthy = [plan.make().view() for each in checks for plan in drive_scenes(each, 0)]
names = [*(each.title for each in drives), title_of(data / "coco", len(photos))]
fit_sight(lessons, healthy, model, names).save(SHIPPED_SIGHT)
