import json
import math

import pytest
from containers import START_NS, specks
from primaries import FORMS, kind_of, serialized, store_of, write_audited_bag
from scenes import DOUBT, NO, NOBODY, STRONG, WALKER, save_images, seeing

from metatoken_node.config import FilterConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.filtering import Filtering, overruled
from metatoken_node.messages.primary import read_primary, rois_message
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.primary import read_answers
from metatoken_node.types import Reason

ROWS = [("car", NOBODY, 0.5), ("person", WALKER, 0.75)]
NAMES = {"noetic": ("1", "3"), "autoware": ("pedestrian", "car")}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_message_is_matched_to_its_frames(form, tmp_path):
    path = tmp_path / ("drive.bag" if form == "noetic" else "drive")
    bag = write_audited_bag(path, specks(5), {1: ROWS, 4: []}, form)
    answers = read_answers(open_recording(bag), None)
    assert answers.latencies_s == {1: 0.25, 4: 0.25}
    names, boxes, scores = answers.boxes[1]
    assert (names, scores.tolist()) == (NAMES.get(form, ("person", "car")), [0.75, 0.5])
    assert boxes.tolist() == [list(WALKER), list(NOBODY)]
    assert not answers.boxes[4].categories


@pytest.mark.parametrize("form", FORMS)
def test_a_message_cut_anywhere_is_unread(form):
    data = serialized(form, START_NS, ROWS)
    cuts = range(0, len(data) - 4, 7)
    assert not any(read_primary(data[:cut], kind_of(form), form == "noetic") for cut in cuts)


def test_boxes_that_are_none_are_dropped():
    rows = [
        ("person", (0, 0, math.nan, 5), 1),
        ("person", (9, 9, 9, 9), 1),
        ("a", WALKER, math.inf),
    ]
    _, found = read_primary(serialized("vision", 1, [*rows, *ROWS]), kind_of("vision"))
    assert found.categories == ("person", "car")


@pytest.mark.parametrize(
    ("shift_ns", "why"),
    [
        (37 * 10**9, r"another clock, \+37.000 s"),
        (30_000_000, "time of publishing"),
    ],
)
def test_stamps_that_are_not_the_images_are_explained(shift_ns, why, tmp_path):
    answers = dict.fromkeys(range(4), ROWS)
    bag = write_audited_bag(tmp_path / "drive", specks(4), answers, shift_ns=shift_ns)
    with pytest.raises(MetaTokenError, match=why):
        read_answers(open_recording(bag), "boxes")


def test_a_stamp_that_has_been_through_a_float_still_matches(tmp_path):
    bag = write_audited_bag(tmp_path / "drive", specks(2), {0: ROWS, 1: []}, shift_ns=-119)
    assert list(read_answers(open_recording(bag), "/boxes").boxes) == [0, 1]


def test_a_wrong_topic_names_the_right_one(tmp_path):
    recording = open_recording(write_audited_bag(tmp_path / "drive", specks(1), {0: ROWS}))
    with pytest.raises(MetaTokenError, match=r"--primary: /boxes \(1 messages\)"):
        read_answers(recording, "/detections")
    with pytest.raises(MetaTokenError, match="is sensor_msgs/msg/CompressedImage; a primary is"):
        read_answers(recording, "/cam/image/compressed")


def found_in(folder, content):
    """How many boxes each answered frame has."""
    (folder.parent / "r.JSON").write_text(json.dumps(content), encoding="utf-8-sig")
    answers = read_answers(open_recording(folder, 10), str(folder.parent / "r.JSON"))
    return {number: len(each.boxes) for number, each in answers.boxes.items()}


def results(*ids, **more):
    return [{"image_id": each, "category_id": 1, "bbox": [1, 2, 3, 4], **more} for each in ids]


def test_results_go_by_label_ids_then_names_then_numbers(tmp_path):
    folder = save_images(tmp_path / "drive", specks(3), ["007.png", "008.png", "009.png"])
    for content in (results(1), results(8), results("008"), results(5, file_name="a\\008.png")):
        assert found_in(folder, content) == {0: 0, 1: 1, 2: 0}
    with pytest.raises(MetaTokenError, match="image_id 3 is no frame"):
        found_in(folder, results(1, 3))
    images = [
        {"id": at + 1, "file_name": f"00{at + 7}.png", "width": 64, "height": 64} for at in range(3)
    ]
    (folder / "labels.json").write_text(json.dumps({"images": images}))
    assert found_in(folder, results(1)) == {0: 1, 1: 0, 2: 0}
    assert found_in(folder, {"images": images[1:], "annotations": results(3)}) == {1: 0, 2: 1}


def test_results_for_one_frame_in_three_leave_the_others_as_gaps(tmp_path):
    folder = save_images(tmp_path / "drive", specks(24))
    assert list(found_in(folder, results(4, 7, 10, 13, 16, 22))) == list(range(1, 24, 3))


def rois(seen, is_late=False):
    result = overruled(seen, 5) if is_late else Filtering(FilterConfig()).update(seen, 5)
    data = rois_message(result, "optical")
    return data and store_of("autoware").deserialize_cdr(data, kind_of("autoware"))


def test_pedestrians_go_to_autoware_in_its_own_form():
    message = rois(seeing(WALKER))
    [found] = message.feature_objects
    roi, [label] = found.feature.roi, found.object.classification
    assert (message.header.stamp.nanosec, message.header.frame_id) == (5, "optical")
    assert (roi.x_offset, roi.y_offset, roi.width, roi.height) == (100, 200, 40, 120)
    assert (label.label, found.object.existence_probability) == (7, pytest.approx(0.95))
    assert found.object.kinematics.pose_with_covariance.pose.orientation.w == 1


def test_autoware_hears_of_a_free_road_only_when_all_is_clear():
    assert rois(seeing(scores=(NO,))).feature_objects == []
    assert rois(seeing(scores=(DOUBT,))) is None
    assert rois(seeing(scores=(NO,)), is_late=True) is None
    assert rois(seeing(WALKER, scores=(STRONG, Reason.BLIND))) is None
