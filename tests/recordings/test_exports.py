"""Labels and calibrations as other tools write them."""

import json

import cv2
import numpy as np
import pytest
from containers import contents, number_of, numbered
from scenes import run, save_images

from metatoken_node import MetaTokenError
from metatoken_node.config import CameraConfig
from metatoken_node.outputs.walking import walk
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.recordings.images import read_image

K = np.array([[80.0, 0, 48], [0, 81, 32], [0, 0, 1]])
NAMES = ["f1.png", "f2.png", "f10.png"]


def export(
    folder, labels="labels.json", images="", named="{}", categories=None, names=NAMES, **box
):
    save_images(folder / images, numbered(3), names)
    coco = {
        "images": [
            {"id": at, "file_name": named.format(name), "width": 96, "height": 64}
            for at, name in enumerate(names)
        ],
        "annotations": [
            {"image_id": at, "category_id": 1, "bbox": [1, 2, 3, 4]} | box for at in range(3)
        ],
        "categories": [
            {"id": at, "name": name, "supercategory": parent}
            for at, (name, parent) in enumerate(categories or [("car", None), ("person", "")])
        ],
    }
    (folder / labels).parent.mkdir(exist_ok=True)
    (folder / labels).write_text(json.dumps(coco))
    return folder


def people(path, **camera):
    frames = list(open_recording(path, fps=1, camera=CameraConfig(**camera)))
    assert [number_of(each.image) for each in frames] == [0, 1, 2]
    return [each.labels and sum(label.is_pedestrian for label in each.labels) for each in frames]


@pytest.mark.parametrize(
    "form",
    [
        {"labels": "result.json", "images": "images", "named": "images\\{}"},
        {"labels": "result.json", "images": "images", "named": "/data/upload/3/{}"},
        {
            "labels": "result.json",
            "images": "images",
            "names": ["f0000000-1.png", "0a000000-2.png", "7b000000-10.png"],
        },
        {"labels": "annotations/instances_Train.json", "images": "images/Train"},
        {"labels": "annotations/instances_val2017.json", "images": "val2017"},
        {"labels": "annotations.json", "images": "JPEGImages"},
        {"iscrowd": None, "category_id": "1"},
        {"categories": [("pedestrians", "none"), ("walker", "pedestrians")]},
        {"categories": [("pedestrians", "none"), ("Human", "pedestrians"), ("car", "pedestrians")]},
        {"categories": [("person", "none"), ("person", "person")]},
    ],
)
def test_every_tools_export_has_its_pedestrians(tmp_path, form):
    assert people(export(tmp_path, **form)) == [1, 1, 1]
    assert people(tmp_path / form.get("labels", "labels.json")) == [1, 1, 1]
    assert walk([tmp_path], pytest.fail) == [tmp_path]


def test_cvats_track_ids_are_kept(tmp_path):
    recording = open_recording(
        export(tmp_path, attributes={"track_id": 7, "keyframe": True}), fps=1
    )
    assert {each.labels[0].track_id for each in recording} == {"7"}


def test_labels_with_no_known_category_are_refused_until_one_is_named(tmp_path, capsys):
    export(
        tmp_path, categories=[("pedestrians", "none"), ("0", "pedestrians"), ("1", "pedestrians")]
    )
    assert people(tmp_path) == [None] * 3
    assert run("evaluate", tmp_path, "--fps", 1) == 1
    assert "name one with --pedestrian (it has boxes of 0)" in capsys.readouterr().err
    assert people(tmp_path, pedestrian_labels=0) == [1, 1, 1]
    assert run("evaluate", tmp_path, "--pedestrian", "Walker") == 1
    assert "has no category walker; it has pedestrians, 0, 1" in capsys.readouterr().err


def test_another_programs_result_file_is_no_labels(tmp_path):
    (save_images(tmp_path, numbered(3), NAMES) / "result.json").write_text('{"score": 3}')
    assert people(tmp_path) == [None] * 3


@pytest.mark.parametrize(
    ("names", "times_ms"),
    [
        (["0", "0.05", "0.1", "0.15"], [0, 50, 100, 150]),
        (["cam0_9,95s", "cam0_10s", "cam0_10,05s", "cam0_10,1s"], [9950, 10000, 10050, 10100]),
        (["take1.1", "take1.2", "take1.9", "take1.10"], [0, 100, 200, 300]),
        (["take1.001", "take1.002", "take1.003", "take1.004"], [0, 100, 200, 300]),
    ],
)
def test_names_with_fractions_play_in_order(tmp_path, names, times_ms):
    times, images, _ = contents(
        save_images(tmp_path, numbered(4), [f"{each}.png" for each in names])
    )
    assert [each // 10**6 for each in times] == times_ms
    assert list(map(number_of, images)) == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", ["png", "tiff", "ppm"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_colour_keeps_its_brightness(tmp_path, kind, bits):
    [image] = numbered(1)
    cv2.imwrite(tmp_path / f"a.{kind}", image[..., ::-1].astype(np.uint16) << (bits - 8))
    assert np.array_equal(read_image(tmp_path / f"a.{kind}"), image)


def opencv_file(path, **content):
    storage = cv2.FileStorage(path, cv2.FILE_STORAGE_WRITE)
    for key, value in content.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("name", ["a.yml", "a.xml", "a.json"])
def test_opencvs_calibration_gives_the_lens(tmp_path, name):
    path = opencv_file(
        tmp_path / name,
        cameraMatrix=K,
        distCoeffs=np.full((1, 5), 0.01),
        image_width=96,
        image_height=64,
    )
    old = path.read_bytes().replace(b"%YAML 1.2", b"%YAML:1.0").replace(b"\n", b"\r\n")
    path.write_bytes(b"\xef\xbb\xbf" + old)
    lens = configured_lens(CameraConfig(calibration=path)).for_images(192, 128)
    assert (lens.intrinsics[:6], lens.distortion) == ((160, 0, 96, 0, 162, 64), (0.01,) * 5)


def test_four_coefficients_of_opencvs_must_say_their_model(tmp_path):
    content = {"K": K, "D": np.full((4, 1), 0.01)}
    with pytest.raises(MetaTokenError, match="add fisheye_model"):
        configured_lens(CameraConfig(calibration=opencv_file(tmp_path / "a.yml", **content)))
    path = opencv_file(tmp_path / "a.yml", fisheye_model=1, **content)
    assert configured_lens(CameraConfig(calibration=path)).model == "equidistant"


def test_kalibrs_chain_gives_the_camera_of_the_topic(tmp_path):
    cameras = [
        f"cam{at}:\n  camera_model: pinhole\n  intrinsics: [{80 + at}, 81, 48, 32]\n"
        f"  distortion_model: {model}\n  distortion_coeffs: [0.1, 0, 0, 0]\n"
        f"  resolution: [96, 64]\n  rostopic: /cam{at}/image_raw\n"
        for at, model in enumerate(["radtan", "equidistant"])
    ]
    (path := tmp_path / "camchain.yaml").write_text(cameras[0])
    assert configured_lens(CameraConfig(calibration=path)).model == "plumb_bob"
    path.write_text("%YAML:1.0\n" + "".join(cameras))
    lens = configured_lens(CameraConfig(calibration=path, topic="/cam1/image_raw/compressed"))
    assert (lens.model, lens.intrinsics[0]) == ("equidistant", 81)
    with pytest.raises(MetaTokenError, match="topic to one of /cam0/image_raw, /cam1/image_raw"):
        configured_lens(CameraConfig(calibration=path))
