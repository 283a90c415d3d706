import json

import numpy as np
import pytest
from containers import (
    contents,
    cut,
    specks,
    stamps,
    tfrecord,
    write_preper,
    write_waymo_v1,
    write_waymo_v2,
)
from scenes import save_images

from metatoken_node import MetaTokenError
from metatoken_node.config import CameraConfig
from metatoken_node.recordings import open_recording, open_recordings
from metatoken_node.recordings.calibration import configured_lens

IMAGES = specks(4)
P2 = "P2: 80 0 32 4 0 80 3.0e1 0 0 0 1 0"


@pytest.mark.parametrize("write", [write_waymo_v1, write_waymo_v2, write_preper])
def test_a_dataset_gives_its_frames_and_stamps(tmp_path, write):
    times, images, damage = contents(write(tmp_path, IMAGES))
    assert (times, damage) == (stamps(4), [])
    assert np.array_equal(images, IMAGES)


@pytest.mark.parametrize(
    "write",
    [write_waymo_v1, write_waymo_v2, lambda *given: write_waymo_v2(*given, "FRONT", "SIDE_LEFT")],
)
def test_any_waymo_camera_is_chosen_and_one_without_labels_is_not_empty(tmp_path, write):
    path = write(tmp_path, IMAGES)
    [label] = next(iter(open_recording(path))).labels
    assert (label.box, label.is_pedestrian) == ((16, 22, 24, 38), True)
    for name in ("side_left", "4"):
        side = next(iter(open_recording(path, topic=name)))
        assert np.array_equal(side.image, IMAGES[0][::-1])
        assert side.labels is None
    with pytest.raises(MetaTokenError, match=r"no camera REAR; .*FRONT, SIDE_LEFT"):
        open_recording(path, topic="rear")


def test_waymo_v2_states_its_mounting_unless_the_user_does(tmp_path):
    recording = open_recording(write_waymo_v2(tmp_path, IMAGES))
    camera = recording.mounted(CameraConfig())
    assert (camera.pitch_deg, camera.height_m) == pytest.approx((2, 2.1), abs=0.01)
    assert recording.mounted(CameraConfig(pitch_deg=5)).pitch_deg == 5
    assert recording.mounted(CameraConfig(horizon=0.4)).horizon == 0.4
    assert [frame.labels for frame in recording][1:] == [()] * 3
    file = tmp_path / "camera_calibration" / "s.parquet"
    assert configured_lens(CameraConfig(calibration=file)) == recording.lens


def test_a_tfrecord_goes_on_past_a_flipped_bit_and_stops_at_a_cut(tmp_path):
    path = write_waymo_v1(tmp_path, IMAGES)
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 8] ^= 1
    path.write_bytes(data)
    cut(path, 0.9)
    times, images, [damage] = contents(path)
    assert times == stamps(3)
    assert [image is None for image in images] == [False, True, False]
    assert "cut off" in damage


def test_a_tfrecord_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(tfrecord(b"", 1 << 40))
    with pytest.raises(MetaTokenError, match="the limit is 512 MB"):
        open_recording(tmp_path / "a.tfrecord")


@pytest.mark.parametrize(
    ("names", "step_ns"),
    [
        (["1600000000000000000", "1600000000029000000"], 29_000_000),
        (["cam_1600000000000000", "cam_1600000001000000"], 10**9),
        (["1600000000000", "1600000000040"], 40_000_000),
        (["1600000000.95", "1600000001.000000001"], 50_000_001),
        (["999990000000", "1000019000000"], 29_000_000),
        (["0000000001", "0000000002"], 500_000_000),
        (["20210304123456", "20210304123457"], 500_000_000),
    ],
)
def test_names_time_the_frames_only_when_they_are_times(tmp_path, names, step_ns):
    save_images(tmp_path, IMAGES[:2], [f"{name}.PNG" for name in names])
    (first, second), images, _ = contents(tmp_path, fps=2)
    assert second - first == step_ns
    assert np.array_equal(images, IMAGES[:2])


def test_a_stray_image_among_timed_ones_is_left_out_by_name(tmp_path):
    save_images(
        write_preper(tmp_path, IMAGES) / "scenario_1" / "sequence_2", IMAGES[:1], ["map.png"]
    )
    times, _, [damage] = contents(tmp_path)
    assert times == stamps(4)
    assert "map.png" in damage


def test_a_folder_of_recordings_is_listed_for_replay_and_opened_for_scoring(tmp_path):
    save_images(write_preper(tmp_path, IMAGES) / "scenario_1" / "sequence_10", IMAGES)
    with pytest.raises(MetaTokenError, match="scenario_1/sequence_2, scenario_1/sequence_10"):
        open_recording(tmp_path)
    assert [each.title for each in open_recordings(tmp_path, 1, None)] == [
        "sequence_2",
        "sequence_10",
    ]


def kitti(folder, labels):
    save_images(folder / "image_02" / "0003", IMAGES[:2], ["000002.png", "000007.png"])
    for name, text in (("calib", f"P1: 1\r\n\r\n{P2}\r\n"), ("label_02", labels)):
        (folder / name).mkdir()
        (folder / name / "0003.txt").write_text(text, encoding="utf-8-sig")
    return folder


def test_kitti_as_windows_saves_it_gives_times_labels_and_a_horizon(tmp_path):
    rows = ["7 4 PEDESTRIAN", "7 5 Person", "7 -1 DontCare", "7 6 Car"]
    recording = open_recording(
        kitti(tmp_path, "".join(f"{row}\t0 0 0 1 2 3 4e1\r\n" for row in rows))
    )
    first, second = recording
    assert (first.stamp_ns, first.labels, second.stamp_ns) == (2 * 10**8, (), 7 * 10**8)
    assert [(each.category, each.track_id) for each in second.labels] == [
        ("pedestrian", "4"),
        ("ignore", "5"),
        ("ignore", None),
    ]
    assert recording.mounted(CameraConfig()).finds_horizon(recording.lens)


def test_a_kitti_row_with_decimal_commas_is_named(tmp_path):
    with pytest.raises(MetaTokenError, match=r"0003\.txt: line 2 is not"):
        open_recording(kitti(tmp_path, "\n7 4 Pedestrian 0 0 0 1,5 2 3 4"))


def test_cvats_export_is_a_labelled_folder(tmp_path):
    save_images(tmp_path / "images" / "default", IMAGES[:1])
    coco = {
        "images": [{"id": 1, "file_name": "000.png", "width": 64, "height": 64}],
        "categories": [{"id": 1, "name": "Person"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "iscrowd": 0}],
    }
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations" / "instances_default.json").write_text(json.dumps(coco))
    [frame] = open_recording(tmp_path, fps=1)
    assert [each.box for each in frame.labels] == [(1, 2, 4, 6)]


def test_waymo_v2_stamps_in_another_unit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("containers.START_NS", 16 * 10**20)
    with pytest.raises(MetaTokenError, match="not microseconds since 1970"):
        open_recording(write_waymo_v2(tmp_path, IMAGES))
