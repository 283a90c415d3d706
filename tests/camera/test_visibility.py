import cv2
import numpy as np
import pytest
from scenes import LEVEL, noisy

from metatoken_node.camera.mosaic import MOSAIC
from metatoken_node.camera.regions import Framing
from metatoken_node.camera.visibility import is_blind
from metatoken_node.recordings import first_images, open_recording


def blindness(image, framing=LEVEL):
    regions = framing.quadrants(*image.shape[1::-1])
    mosaic = MOSAIC.compose(image, regions)
    return [is_blind(mosaic, region) for region in regions]


def finger(image):
    glow = np.linspace(0.3, 1, image.shape[1])[None, :, None] * (150, 50, 40)
    return noisy(np.broadcast_to(glow, image.shape), 3)


def clock_on_black(image):
    black = np.zeros_like(image)
    for row in (130, 250):
        cv2.putText(black, "2027-01-02 13:00", (20, row), 0, 0.6, (255, 255, 255))
    return black


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda image: np.full_like(image, 255),
        lambda image: np.full_like(image, 128),
        lambda image: noisy(np.full_like(image, 8), 4),
        lambda image: noisy(np.full_like(image, 120), 10),
        lambda image: noisy(np.full_like(image, 128), 100),
        lambda image: noisy(image * 0.05, 1),
        lambda image: noisy(image * 0.08 + 236, 1),
        lambda image: noisy(cv2.GaussianBlur(image, (0, 0), 8), 2),
        finger,
        clock_on_black,
    ],
)
def test_a_camera_that_cannot_see_is_blind_everywhere(street, spoil):
    assert blindness(spoil(street)) == [True] * 4


@pytest.mark.parametrize("size", [(120, 160), (240, 320), (360, 480), (1280, 1920)])
@pytest.mark.parametrize("sigma", [5, 40])
def test_noise_is_blind_at_any_resolution(size, sigma):
    assert blindness(noisy(np.full((*size, 3), 100), sigma)) == [True] * 4


def test_the_edge_of_a_cover_is_not_scenery(street):
    image = street.copy()
    image[:, :220] = noisy(np.full_like(image[:, :220], 90), 2)
    assert blindness(image) == [True, False, True, False]


@pytest.mark.parametrize(
    "drive", ["jaad-0044", "waymo-10017090168044687777", "waymo-10226164909075980558"]
)
def test_day_rain_and_a_lit_street_at_night_are_seen(data, drive):
    recording = open_recording(data / "driving" / drive)
    for image in first_images(recording, 5):
        assert blindness(image, Framing.level(recording.description.horizon)) == [False] * 4
