"""Other detectors' messages, nested as their own packages define them."""

from functools import cache

import numpy as np
from containers import image_message, stamps
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

HEADER, POSE = "std_msgs/Header header", "geometry_msgs/PoseWithCovariance pose"
VISION = {
    "Detection2DArray": f"{HEADER}, Detection2D[] detections",
    "Detection2D": f"{HEADER}, ObjectHypothesisWithPose[] results, BoundingBox2D bbox, string id",
    "ObjectHypothesisWithPose": f"ObjectHypothesis hypothesis, {POSE}",
    "ObjectHypothesis": "string class_id, float64 score",
    "BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "Pose2D": "Point2D position, float64 theta",
    "Point2D": "float64 x, float64 y",
}
GALACTIC = VISION | {"BoundingBox2D": "geometry_msgs/Pose2D center, float64 size_x, float64 size_y"}
WITH_IMAGE = VISION["Detection2D"].replace("string id", "sensor_msgs/Image source_img")
FOXY = GALACTIC | {
    "Detection2D": f"{WITH_IMAGE}, bool is_tracking, string tracking_id",
    "ObjectHypothesisWithPose": f"string id, float64 score, {POSE}",
}
NOETIC = GALACTIC | {
    "Detection2D": WITH_IMAGE,
    "ObjectHypothesisWithPose": f"int64 id, float64 score, {POSE}",
}
YOLO = {
    "DetectionArray": f"{HEADER}, Detection[] detections",
    "Detection": "int32 class_id, string class_name, float64 score, string id, BoundingBox2D bbox, "
    "BoundingBox3D bbox3d, Mask mask, KeyPoint2DArray keypoints, KeyPoint3DArray keypoints3d",
    "BoundingBox2D": "Pose2D center, Point2D size",
    "BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size, string frame_id",
    "Mask": "int32 height, int32 width, Point2D[] data",
    "KeyPoint2DArray": "KeyPoint2D[] data",
    "KeyPoint2D": "int32 id, Point2D point, float64 score",
    "KeyPoint3DArray": "KeyPoint3D[] data, string frame_id",
    "KeyPoint3D": "int32 id, geometry_msgs/Point point, float64 score",
    "Pose2D": VISION["Pose2D"],
    "Point2D": VISION["Point2D"],
}
AUTOWARE = {
    "DetectedObjectsWithFeature": f"{HEADER}, DetectedObjectWithFeature[] feature_objects",
    "DetectedObjectWithFeature": "DetectedObject object, Feature feature",
    "Feature": "sensor_msgs/PointCloud2 cluster, sensor_msgs/RegionOfInterest roi",
    "DetectedObject": "float32 existence_probability, ObjectClassification[] classification, "
    "DetectedObjectKinematics kinematics, Shape shape",
    "ObjectClassification": "uint8 label, float32 probability",
    "DetectedObjectKinematics": "geometry_msgs/PoseWithCovariance pose_with_covariance, "
    "bool has_position_covariance, uint8 orientation_availability, "
    "geometry_msgs/TwistWithCovariance twist_with_covariance, bool has_twist, "
    "bool has_twist_covariance",
    "Shape": "uint8 type, geometry_msgs/Polygon footprint, geometry_msgs/Vector3 dimensions",
}
FORMS = {
    "vision": ("vision_msgs", VISION),
    "galactic": ("vision_msgs", GALACTIC),
    "foxy": ("vision_msgs", FOXY),
    "noetic": ("vision_msgs", NOETIC),
    "yolo": ("yolo_msgs", YOLO),
    "autoware": ("tier4_perception_msgs", AUTOWARE),
}


def kind_of(form):
    package, fields = FORMS[form]
    return f"{package}/msg/{next(iter(fields))}"


@cache
def store_of(form):
    store = get_typestore(Stores.ROS1_NOETIC if form == "noetic" else Stores.ROS2_HUMBLE)
    package, fields = FORMS[form]
    types = {}
    for name, text in fields.items():
        types |= get_types_from_msg(text.replace(", ", "\n"), f"{package}/msg/{name}")
    store.register(types)
    return store


def _filled(store, form, given):
    """Whatever `given` leaves out is empty, and whatever the form lacks is left out."""
    node, details = form
    if node == Nodetype.BASE:
        return given or ("" if details[0] == "string" else 0)
    if node == Nodetype.NAME:
        fields = store.fielddefs[details][1]
        return store.types[details](
            *(_filled(store, form, (given or {}).get(name)) for name, form in fields)
        )
    inner, length = details
    if inner[0] == Nodetype.BASE:
        return np.zeros(length, inner[1][0])
    return [_filled(store, inner, each) for each in given or ()]


def _detection(form, name, box, score):
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    point = {"x": left + width / 2, "y": top + height / 2}
    bbox = {"center": point | {"position": point}, "size_x": width, "size_y": height}
    if form == "autoware":
        roi = {"x_offset": left, "y_offset": top, "width": width, "height": height}
        label = {"label": 7 if name == "person" else 1, "probability": 1.0}
        found = {"existence_probability": score, "classification": [label]}
        return {"object": found, "feature": {"roi": {key: round(roi[key]) for key in roi}}}
    if form == "yolo":
        joints = {"data": [{"id": 1, "point": point}]}
        shapes = {"mask": {"data": [point] * 3}, "keypoints": joints, "keypoints3d": joints}
        bbox["size"] = {"x": width, "y": height}
        return {"class_name": name, "score": score, "id": "4", "bbox": bbox, **shapes}
    own = {"person": 1, "car": 3}[name] if form == "noetic" else name
    guess = {"class_id": own, "id": own, "score": score}
    return {"results": [guess | {"hypothesis": guess}], "bbox": bbox}


def serialized(form, stamp_ns, rows):
    """Each row is a class, a box and a score."""
    store, found = store_of(form), [_detection(form, *row) for row in rows]
    stamp = dict(zip(("sec", "nanosec"), divmod(stamp_ns, 10**9), strict=True))
    given = {"header": {"stamp": stamp}, "detections": found, "feature_objects": found}
    message = _filled(store, (Nodetype.NAME, kind_of(form)), given)
    write = store.serialize_ros1 if form == "noetic" else store.serialize_cdr
    return bytes(write(message, kind_of(form)))


def write_audited_bag(path, images, answers, form="vision", shift_ns=0):
    """`answers` holds rows by frame. Each comes on /boxes 250 ms after its image."""
    store, times = store_of(form), stamps(len(images))
    is_ros1 = form == "noetic"
    write = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    mcap = {"version": 9, "storage_plugin": rosbag2.StoragePlugin.MCAP}
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, **mcap) as writer:
        kind = "sensor_msgs/msg/CompressedImage"
        camera = writer.add_connection("/cam/image/compressed", kind, typestore=store)
        boxes = writer.add_connection("/boxes", kind_of(form), typestore=store)
        entries = [
            (at_ns, camera, write(image_message(store, image, at_ns, "PNG"), kind))
            for image, at_ns in zip(images, times, strict=True)
        ]
        entries += [
            (times[at] + 250_000_000, boxes, serialized(form, times[at] + shift_ns, rows))
            for at, rows in answers.items()
        ]
        for logged_ns, connection, data in sorted(entries, key=lambda each: each[0]):
            writer.write(connection, logged_ns, data)
    return path
