import json

import numpy as np
from mcap.reader import make_reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scenes import WALKER, read_lines, run, save_images, seeing

import metatoken_node
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.outputs.drawing import Canvas
from metatoken_node.outputs.marks import STYLES, person_caption, shown_people
from metatoken_node.types import Box, Pedestrian, Position


def judged(*people):
    return Filtering(FilterConfig()).update(seeing(*people), 0)


def test_nothing_is_drawn_over_a_person_and_the_image_is_kept():
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    before, body = image.copy(), Box(104, 204, 136, 280).window()
    picture = metatoken_node.draw(image, judged(WALKER))
    assert np.array_equal(image, before)
    assert np.array_equal(picture[body], image[body])
    assert (picture[200, 120] == 255).all()
    assert np.array_equal(
        metatoken_node.draw(image[..., ::-1], judged(WALKER), bgr=True)[..., ::-1], picture
    )


def test_a_box_on_part_of_someone_is_not_shown():
    legs, faint = (
        Pedestrian(Box(105, 270, 135, 318), 0.4),
        Pedestrian(Box(200, 200, 220, 260), 0.22),
    )
    assert [each.box for each in shown_people(judged(WALKER, legs, faint))] == [WALKER]


def test_captions_never_overlap_and_keep_id_and_distance_apart():
    canvas = Canvas(np.zeros((480, 640, 3), np.uint8))
    places = list(filter(None, (canvas.caption("P1, 9 m", 100 + 5 * at, 200) for at in range(9))))
    assert len(places) >= 3
    assert not any(one.overlap(other) for at, one in enumerate(places) for other in places[:at])
    assert person_caption(Pedestrian(WALKER, 1, 1, Position(9, 0))) == "P1, 9 m"


def test_states_differ_in_their_lines_too():
    assert len({each[1:] for each in STYLES.values()}) == 3


def test_bgr_gives_what_rgb_gives_and_a_result_is_plain_values(detector_for, street):
    result = detector_for().detect(street[..., ::-1], 0, bgr=True).to_dict()
    assert result == detector_for().detect(street, 0).to_dict() == json.loads(json.dumps(result))


def test_a_replay_has_coco_results_and_all_that_its_foxglove_layout_names(streets, tmp_path):
    drive, out = save_images(tmp_path / "drive", streets[11:13]), tmp_path / "out"
    (tmp_path / "c.yaml").write_text(
        "{sources: boxes, cameras: {front: {height_m: 1, hfov_deg: 60}}}"
    )
    options = "--config", tmp_path / "c.yaml", "--horizon", 0.2, "--coco", tmp_path / "found.json"
    assert run("replay", drive, "--out", out, *options) == 0
    people = [
        (line["frame"], each)
        for line in read_lines(out)
        for each in line["pedestrians"]
        if each["track_id"]
    ]
    found = json.loads((tmp_path / "found.json").read_text())
    assert (
        [(each["image_id"], each["bbox"][:2]) for each in found]
        == [(frame, each["box"][:2]) for frame, each in people]
        != []
    )
    last = {}
    with (out / "bag" / "bag.mcap").open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            last[channel.topic] = schema, message.data
    panels = json.loads((out / "foxglove-layout.json").read_text())["configById"]
    image = panels["Image!camera"]["imageMode"]
    assert image["imageTopic"] in last
    drawn, placed = (
        by_its_own_schema(*last[topic])
        for topic in (*image["annotations"], *panels["3D!road"]["topics"])
    )
    assert len(drawn.points) == len(drawn.texts) > 4
    assert placed.markers[1].header.frame_id == panels["3D!road"]["followTf"]
    assert placed.markers[1].pose.position.x > 0


def by_its_own_schema(schema, data):
    """As a viewer reads it, with no definitions of its own."""
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(schema.data.decode(), schema.name))
    return store.deserialize_cdr(data, schema.name)
