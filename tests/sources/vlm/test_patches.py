import numpy as np
import pytest
from scenes import LEVEL

from metatoken_node.camera.mosaic import MOSAIC
from metatoken_node.camera.overlap import covered
from metatoken_node.sources.vlm.patch_boxes import edge_targets
from metatoken_node.sources.vlm.patches import Patches

REGIONS = LEVEL.quadrants(1280, 800)


def evidence_of(*people):
    """From patches that know the truth, through a refiner that changes nothing."""
    patches, guesses = MOSAIC.patch_boxes(REGIONS), np.full((1024, 5), -9, np.float32)
    for box in people:
        on = covered(patches, box) > 0.3
        guesses[on] = np.c_[np.full(on.sum(), 6), edge_targets(patches[on], np.array(box))]
    return Patches.of(guesses, lambda around: around[:, -4:], REGIONS, MOSAIC)


def test_patches_on_either_side_of_the_seams_vote_for_one_box_a_person():
    people = [[100, 380, 125, 450], [130, 385, 155, 455], [600, 350, 690, 600]]
    assert sorted(evidence_of(*people).boxes.round(2).tolist()) == people


def test_an_empty_frame_has_no_boxes_and_finite_features():
    features = evidence_of().features(REGIONS[0], np.empty(0), 800)
    assert features["box_count"] == 0
    assert np.isfinite(list(features.values())).all()


def test_a_body_just_above_counts_for_the_region_below_it_alone():
    evidence = evidence_of([100, 300, 160, 494])
    rows = [evidence.features(each, np.array([2.0]), 800) for each in REGIONS]
    assert [row["box_inside"] for row in rows] == [2, -8, -8, -8]
    assert [(row["evidence_above"], row["box_just_above"]) for row in rows[2:]] == [
        (6, 2),
        (-9, -8),
    ]
    assert rows[0]["box_count"] == pytest.approx(0.88, abs=0.01)
