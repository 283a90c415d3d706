import json

import numpy as np
import pytest
from scenes import LEVEL, save_images

from metatoken_node import MetaTokenError
from metatoken_node.camera.labels import Label, region_label
from metatoken_node.config import CameraConfig
from metatoken_node.training.collages import photo_scenes
from metatoken_node.training.labels import read_drives
from metatoken_node.training.photos import read_photos
from metatoken_node.training.scenes import drive_scenes
from metatoken_node.types import Box

FAR_LEFT = LEVEL.quadrants(1000, 1000)[0]  # Rows 350 to 620.


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([], False),
        ([Label(Box(500, 400, 520, 500), True)], False),
        ([Label(Box(0, 400, 20, 450), True)], True),
        ([Label(Box(0, 400, 20, 449), True)], None),
        ([Label(Box(0, 595, 20, 695), True)], True),
        ([Label(Box(0, 596, 20, 696), True)], None),
        ([Label(Box(0, 400, 20, 500), False)], None),
        ([Label(Box(0, 400, 20, 500), False), Label(Box(0, 400, 20, 500), True)], True),
    ],
)
def test_a_region_is_labelled_as_the_contract_says(labels, expected):
    assert region_label(FAR_LEFT, labels, 1000) is expected


def white_person(folder, category="Pedestrian", width=400):
    image = np.zeros((300, 400, 3), np.uint8)
    image[110:220, 150:210] = 255
    save_images(folder, [image])
    coco = {
        "images": [{"id": 1, "file_name": "000.png", "width": width, "height": 300}],
        "categories": [{"id": 4, "name": category}, {"id": 5, "name": "car"}],
        "annotations": [
            {"image_id": 1, "category_id": 4, "bbox": [150, 110, 60, 110]},
            {"image_id": 1, "category_id": 5, "bbox": [0, 0, 50, 50]},
        ],
    }
    (folder / "labels.json").write_text(json.dumps(coco))
    return folder


@pytest.mark.parametrize("upside_down", [False, True])
def test_labels_follow_the_picture_through_every_variation(tmp_path, upside_down):
    camera = CameraConfig(horizon=0.5, upside_down=upside_down)
    [drive] = read_drives([white_person(tmp_path)], camera)
    plans = [*drive_scenes(drive, 10), *photo_scenes(read_photos(tmp_path), 5)]
    views = [plan.make() for plan in plans]
    assert np.array_equal(views[1].image, plans[1].make().image)
    assert sum(len(view.labels) for view in views) > 15
    for view in views:
        red, boxed = view.image[..., 0], np.zeros(view.image.shape[:2], bool)
        for label in view.labels:
            boxed[label.box.window()] = True
        # At night white is dim, and a few lamps are brighter.
        white = np.median(red[boxed]) if view.labels else 255
        assert white > np.median(red) + 20
        assert np.mean((red > (white + np.median(red)) / 2) != boxed) < 0.02


def test_labels_without_pedestrians_or_at_another_size_are_refused(tmp_path):
    with pytest.raises(MetaTokenError, match="no category named pedestrian"):
        read_drives([white_person(tmp_path, category="walker")], CameraConfig())
    with pytest.raises(MetaTokenError, match="labelled at 800x300"):
        read_photos(white_person(tmp_path, width=800))[0].read()


def test_a_folder_named_after_another_is_the_same_drive(tmp_path):
    for name in ("town-1", "town-1_15hz", "town-10"):
        white_person(tmp_path / name)
    drives = read_drives([tmp_path, tmp_path / "town-1"], CameraConfig())
    assert [(each.name, each.dataset) for each in drives] == [("town-1", "town")] * 2 + [
        ("town-10", "town")
    ]
