"""LightGBM's text export, checked before LightGBM reads it.

Its parser trusts the text: a wrong size or index ends the process, or never ends.
"""

import math
import re
from functools import lru_cache

import lightgbm


@lru_cache(maxsize=32)  # Cameras and recordings share their bundle.
def load_trees(text: str) -> lightgbm.Booster:
    """Raises ValueError or KeyError unless every tree is whole."""
    body, end, _ = "\n".join(text.splitlines()).partition("end of trees")
    header, *trees = map(_fields, re.split(r"(?m)^Tree=\d+$", body))
    features = len(header["feature_names"])
    if not end or len(trees) != len(header["tree_sizes"]):
        raise ValueError("some trees are missing")
    outputs = header["num_class"] + header["num_tree_per_iteration"]
    if header["max_feature_idx"] != [str(features - 1)] or outputs != ["1", "1"]:
        raise ValueError("the trees do not give one score from their features")
    if not all(_is_whole(each, features) for each in trees):
        raise ValueError("a tree is broken")
    try:
        # Without the sizes it reads the trees in turn, and reports what it cannot parse.
        return lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*$", "", body) + f"{end}\n")
    except lightgbm.basic.LightGBMError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _fields(block: str) -> dict[str, list[str]]:
    lines = (line.partition("=") for line in block.splitlines())
    return {key: values.split() for key, _, values in lines}


def _is_whole(tree: dict[str, list[str]], features: int) -> bool:
    """Nodes count from 0 and come after their parent. Leaves count down from -1."""
    [leaves] = map(int, tree["num_leaves"])
    left, right, splits, kinds = (
        list(map(int, tree[key]))
        for key in ("left_child", "right_child", "split_feature", "decision_type")
    )
    nodes = left, right, splits, kinds, tree["threshold"], tree["internal_count"]
    return (
        len(tree["leaf_value"]) == leaves
        and all(len(each) == leaves - 1 for each in nodes)
        and all(math.isfinite(float(each)) for each in tree["leaf_value"])
        and not any(math.isnan(float(each)) for each in tree["threshold"])
        and (leaves == 1 or sorted(left + right) == [*range(-leaves, 0), *range(1, leaves - 1)])
        and not any(0 <= child <= node for side in (left, right) for node, child in enumerate(side))
        and all(0 <= each < features for each in splits)
        and not any(kind & 1 for kind in kinds)  # No split is on a category.
        and tree["is_linear"] == ["0"]
    )
