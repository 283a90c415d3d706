import numpy as np
import pytest
from scenes import LEVEL

from metatoken_node import MetaTokenError
from metatoken_node.camera.mosaic import MOSAIC, TILES, brightened, resized
from metatoken_node.camera.overlap import covered
from metatoken_node.camera.regions import Framing, adjoin
from metatoken_node.types import Box, Region


def test_the_default_regions_are_those_of_the_contract():
    assert {each.name: each.box for each in Framing.level(0.64).quadrants(1280, 720)} == {
        "far_left": (0, 353, 640, 547),
        "far_right": (640, 353, 1280, 547),
        "close_left": (0, 547, 640, 720),
        "close_right": (640, 547, 1280, 720),
    }


def test_without_a_horizon_the_far_band_covers_the_usual_ones():
    widened = Framing().quadrants(1000, 1000)[0].box
    for horizon in (0.4, 0.5, 0.65):
        far = Framing.level(horizon).quadrants(1000, 1000)[0].box
        assert widened.overlap(far) == far.area


def test_the_bonnet_ends_the_close_regions():
    assert Framing((0.5, 0.5), bonnet=0.8).quadrants(100, 1000)[2].box == (0, 620, 50, 800)
    with pytest.raises(MetaTokenError, match="bonnet"):
        Framing((0.5, 0.5), bonnet=0.5).quadrants(100, 100)


def test_regions_tile_the_crop_at_any_size_and_horizon():
    random = np.random.default_rng(1)
    for _ in range(300):
        width, height = map(int, random.integers(64, 3000, 2))
        regions = Framing.level(random.uniform(0.001, 0.85)).quadrants(width, height)
        assert min(each.box.area for each in regions) > 0
        assert sum(each.box.area for each in regions) == width * (height - regions[0].box.top)


def test_only_touching_regions_adjoin():
    one, corner, apart = (Region("", "far", Box(x, x, x + 10, x + 10)) for x in (0, 10, 20))
    assert adjoin(one, corner)
    assert not adjoin(one, apart)


def test_each_region_fills_its_own_slot():
    image, regions = np.zeros((481, 641, 3), np.uint8), LEVEL.quadrants(641, 481)
    for shade, region in enumerate(regions, 1):
        image[region.box.window()] = shade
    mosaic = MOSAIC.compose(image, regions)
    assert [set(mosaic[slot.window()].flat) for slot in MOSAIC.slots.values()] == [
        {1},
        {2},
        {3},
        {4},
    ]


def test_patches_map_back_to_the_pixels_that_they_show():
    image, regions = np.zeros((720, 1280, 3), np.uint8), LEVEL.quadrants(1280, 720)
    person = Box(600, 400, 700, 560)
    image[person.window()] = 255
    shown = MOSAIC.compose(image, regions)[..., 0].reshape(32, 16, 32, 16).mean(axis=(1, 3)) / 255
    assert covered(MOSAIC.patch_boxes(regions), person).reshape(32, 32) == pytest.approx(
        shown, abs=0.02
    )


def test_shrinking_one_side_while_enlarging_the_other_does_not_alias():
    stripes = np.zeros((1536, 200, 3), np.uint8)
    stripes[::8] = 255
    assert resized(stripes, 512, 192) == pytest.approx(32, abs=2)


@pytest.mark.parametrize("layout", [MOSAIC, TILES])
def test_a_patchs_neighbours_touch_it_in_the_frame_across_every_seam(layout):
    boxes = layout.patch_boxes(Framing.level(0.5).quadrants(1280, 800))
    right, below = layout.neighbours(((0, 1), (1, 0))).T
    assert (right < 0).tolist() == (boxes[:, 2] == 1280).tolist()
    assert (below < 0).tolist() == (boxes[:, 3] == 800).tolist()
    assert boxes[right, 0][right >= 0] == pytest.approx(boxes[right >= 0, 2])
    assert boxes[below, 1][below >= 0] == pytest.approx(boxes[below >= 0, 3])


def test_night_is_brightened_and_day_is_left_alone():
    night, day = (np.full((8, 8, 3), level, np.uint8) for level in (20, 90))
    assert brightened(night).mean() == pytest.approx(0.3 * 255, abs=1)
    assert np.array_equal(brightened(day), day)
