"""The shipped check, on spoilt and on healthy pictures."""

import cv2
import numpy as np
import pytest
from scenes import LEVEL, noisy, observed

from metatoken_node import Reason, State
from metatoken_node.camera.regions import Framing
from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import reach_into
from metatoken_node.recordings import first_images, open_recording
from metatoken_node.sources.boxes.source import looked_at
from metatoken_node.sources.sight import Sight, shipped_sight
from metatoken_node.training.scenes import PlannedScene, Scene
from metatoken_node.training.sight_fit import fit_sight, lesson


@pytest.fixture(params=["boxes", "picture alone"])
def blindness(request, models):
    def judged(image, framing=LEVEL):
        view = View(image, framing)
        cells = looked_at(models.boxes, view)[1].cells if request.param == "boxes" else None
        places = shipped_sight().hiding_places(view, cells)
        return [
            bool(not view.shows(each) or reach_into(each, places).any()) for each in view.regions
        ]

    return judged


def finger(image):
    glow = np.linspace(0.3, 1, image.shape[1])[None, :, None] * (150, 50, 40)
    return noisy(np.broadcast_to(glow, image.shape), 3)


def caption_on_a_cover(image):
    cover = noisy(np.full_like(image, 40), 2)
    return cv2.putText(cover, "2027-01-02 13:00  48 km/h", (150, 260), 0, 0.8, (255,) * 3, 2)


def colour_bars(image):
    bars = 191 * np.array([[[r, g, b] for g in (1, 0) for r in (1, 0) for b in (1, 0)]], np.uint8)
    return noisy(cv2.resize(bars, image.shape[1::-1], interpolation=cv2.INTER_NEAREST), 2)


def coarse_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 1])[1], 1)


WHOLLY = {
    "black": np.zeros_like,
    "white": lambda image: np.full_like(image, 255),
    "dark noise": lambda image: noisy(np.full_like(image, 8), 4),
    "grey noise": lambda image: noisy(np.full_like(image, 120), 10),
    "static": lambda image: noisy(np.full_like(image, 128), 100),
    "glare": lambda image: noisy(image * 0.08 + 236, 1),
    "defocus": lambda image: noisy(cv2.GaussianBlur(image, (0, 0), 8), 2),
    "smear": lambda image: cv2.blur(image, (38, 1)),
    "fog": lambda image: noisy(image * 0.15 + 200 * 0.85, 0),
    "repeated row": lambda image: np.concatenate([image[:80], image[[80] * (len(image) - 80)]]),
    "stride": lambda image: np.resize(image, (len(image), image.shape[1] + 16, 3))[:, :-16].copy(),
    "finger": finger,
    "caption": caption_on_a_cover,
    "colour bars": colour_bars,
    "JPEG quality 1": coarse_jpeg,
}


@pytest.mark.parametrize("name", WHOLLY)
def test_a_camera_that_cannot_see_is_blind_everywhere(blindness, street, name):
    assert blindness(WHOLLY[name](street)) == [True] * 4


@pytest.mark.parametrize("size", [(120, 160), (360, 480), (1280, 1920)])
@pytest.mark.parametrize("sigma", [5, 40])
def test_noise_is_blind_at_any_resolution(blindness, size, sigma):
    assert blindness(noisy(np.full((*size, 3), 100), sigma)) == [True] * 4


@pytest.mark.parametrize("colour", [(0, 0, 0), (128, 128, 128), (0, 135, 0)])
def test_a_lower_half_that_was_never_filled_is_blind(blindness, street, colour):
    image = street.copy()
    image[len(image) // 2 :] = colour
    assert blindness(image) == [True] * 4


@pytest.mark.parametrize("colour", [(70, 50, 30), (255, 255, 255), (200, 200, 200)])
def test_a_blot_the_size_of_a_person_blinds_its_own_region_and_is_outlined(
    data, detector_for, colour
):
    drive = open_recording(data / "driving" / "waymo-1005081002024129653")
    [image] = first_images(drive, 1)
    image = cv2.ellipse(image.copy(), (700, 310), (35, 60), 0, 0, 360, colour, cv2.FILLED)
    seen = observed(detector_for(), image)
    assert [each is Reason.BLIND for each in seen.scores] == [False, True, False, False]
    assert any(
        each.left <= 700 <= each.right and each.top <= 310 <= each.bottom for each in seen.unseen
    )
    assert sum(each.area for each in seen.unseen) < 3 * 70 * 120


@pytest.mark.parametrize(
    ("blindness", "drive"),
    [
        ("picture alone", "jaad-0044"),
        ("picture alone", "waymo-10212406498497081993"),
        ("boxes", "waymo-10212406498497081993"),
        ("boxes", "waymo-10226164909075980558"),
    ],
    indirect=["blindness"],
)
def test_day_and_with_boxes_a_lit_street_at_night_are_seen(blindness, data, drive):
    recording = open_recording(data / "driving" / drive)
    for image in first_images(recording, 3):
        assert blindness(image, Framing.level(recording.description.horizon)) == [False] * 4


def test_bright_snow_is_seen(data, detector_for):
    [image] = first_images(open_recording(data / "driving" / "waymo-1005081002024129653"), 1)
    snowy, ground = image.copy(), image[360:].mean(axis=2, keepdims=True)
    snowy[360:] = np.clip(240 + 0.3 * (ground - np.median(ground)), 0, 255)
    states = [each.state for each in detector_for().detect(noisy(snowy, 1), 0).verdicts]
    assert states[2:] == [State.CLEAR] * 2


@pytest.mark.slow
def test_a_small_fit_tells_a_cover_from_a_street_and_survives_its_file(models, streets, tmp_path):
    plans = [PlannedScene("", "recorded", lambda x=x: Scene(x, (), LEVEL)) for x in streets[:16]]
    lessons = (lesson(plan, models.boxes, seed) for seed, plan in enumerate(plans * 2))
    healthy = [View(each, LEVEL) for each in streets[:16:4]]
    fit_sight(lessons, healthy, models.boxes, ["streets"]).save(tmp_path / "sight.bundle")
    sight = Sight.read(tmp_path / "sight.bundle")
    covered = View(noisy(np.full_like(streets[0], 128), 2), LEVEL)
    assert sight.places(covered, None)[1].mean() > 0 > sight.places(healthy[0], None)[1].mean()
