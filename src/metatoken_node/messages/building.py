"""Our values to messages."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.lens import Lens
from metatoken_node.types import (
    Box,
    Disagreement,
    FrameResult,
    Motion,
    Mounting,
    Observation,
    Pedestrian,
    Pixels,
    Reason,
    Region,
    Score,
    Sighting,
    State,
    Thresholds,
    Verdict,
)

STATE_CODES = {State.UNKNOWN: 0, State.CLEAR: 1, State.PEDESTRIAN: 2}
_DEVIATIONS_IN_90_PERCENT, _BODY_M = 3.29, 0.25
_NO_THRESHOLDS = Thresholds(0.0, 1.0, 1.0)


class Builder:
    def __init__(self, make: Callable[..., Any]) -> None:
        """`make("package/Type", **fields)` makes a message. Arrays of numbers come as NumPy's."""
        self.make = make

    def time(self, time_ns: int) -> Any:
        seconds, nanoseconds = divmod(time_ns, 10**9)
        return self.make(
            "builtin_interfaces/Time", sec=min(seconds, 2**31 - 1), nanosec=nanoseconds
        )

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        return self.make("std_msgs/Header", stamp=self.time(stamp_ns), frame_id=frame_id)

    def image(self, header: Any, image: Pixels) -> Any:
        height, width = image.shape[:2]
        layout = {"height": height, "width": width, "encoding": "rgb8", "step": 3 * width}
        return self.make("sensor_msgs/Image", header=header, data=image.ravel(), **layout)

    def compressed_image(self, header: Any, kind: str, file: bytes) -> Any:
        data = np.frombuffer(file, np.uint8)
        return self.make("sensor_msgs/CompressedImage", header=header, format=kind, data=data)

    def camera_info(self, header: Any, lens: Lens, width_px: int, height_px: int) -> Any:
        lens = lens.for_images(width_px, height_px)
        matrices = lens.distortion, lens.intrinsics, lens.rectification, lens.projection
        return self.make(
            "sensor_msgs/CameraInfo",
            header=header,
            width=round(lens.size[0]),
            height=round(lens.size[1]),
            distortion_model=lens.model,
            **{name: np.array(each, float) for name, each in zip("dkrp", matrices, strict=True)},
        )

    def odometry(self, header: Any, motion: Motion) -> Any:
        twist = self.make(
            "geometry_msgs/Twist",
            linear=self.make("geometry_msgs/Vector3", x=motion.speed_mps),
            angular=self.make("geometry_msgs/Vector3", z=motion.yaw_rate_rps),
        )
        moving = self.make("geometry_msgs/TwistWithCovariance", twist=twist)
        return self.make("nav_msgs/Odometry", header=header, twist=moving)

    def observation(self, header: Any, observation: Observation, sent_ns: int) -> Any:
        speed_mps, yaw_rate_rps = observation.motion or (math.nan, math.nan)
        pitch_rad, height_m, _ = observation.mounting or (math.nan, math.nan, False)
        ranges = [each.range_m or (math.nan, math.nan) for each in observation.people]
        return self.make(
            "metatoken_msgs/Observation",
            header=header,
            regions=[
                self._score(region, score, observation.thresholds.get(region.name, _NO_THRESHOLDS))
                for region, score in zip(observation.regions, observation.scores, strict=True)
            ],
            horizon=_or_nan(observation.horizon),
            fingerprint=observation.fingerprint,
            sent=self.time(sent_ns),
            width=observation.size[0],
            height=observation.size[1],
            people=list(map(self._pedestrian, observation.people)),
            heat=[
                self.make(
                    "metatoken_msgs/HeatMap",
                    region=self._region(region),
                    columns=levels.shape[1],
                    levels=levels.ravel(),
                )
                for region, levels in observation.heat
            ],
            speed_mps=speed_mps,
            yaw_rate_rps=yaw_rate_rps,
            pitch_rad=float(pitch_rad),
            height_m=float(height_m),
            upside_down=observation.upside_down,
            sightings=list(map(self._sighting, observation.sightings)),
            settings=observation.settings,
            box_source=observation.box_source,
            nearest_m=np.array([nearest for nearest, _ in ranges], float),
            farthest_m=np.array([farthest for _, farthest in ranges], float),
            objects=[
                self.make(
                    "metatoken_msgs/RoadObject", category=category, score=score, **_edges(box)
                )
                for category, box, score in observation.objects
            ],
            faults=list(observation.faults),
            unseen=np.array(observation.unseen, np.int32).ravel(),
            answer_age_ns=observation.answer_age_ns,
            corner_counts=np.array([len(each.outline) for each in observation.regions], np.uint32),
            corners=np.array(
                [xy for each in observation.regions for xy in each.outline], np.int32
            ).ravel(),
        )

    def verdicts(self, header: Any, result: FrameResult, valid_ns: int, from_image: bool) -> Any:
        return self.make(
            "metatoken_msgs/RegionVerdictArray",
            header=header,
            from_image=from_image,
            valid_until=self.time(result.stamp_ns + valid_ns),
            horizon=_or_nan(result.horizon),
            regions=list(map(self._verdict, result.verdicts)),
            pedestrians=list(map(self._pedestrian, result.pedestrians)),
            sightings=list(map(self._sighting, result.sightings)),
        )

    def details(self, header: Any, result: FrameResult) -> Any:
        return self.make(
            "metatoken_msgs/VerdictDetails",
            header=header,
            answer_stamp=self.time(result.answer_stamp_ns),
            tracks=list(map(self._track, result.pedestrians)),
        )

    def detections(self, header: Any, result: FrameResult, mounting: Mounting | None) -> Any:
        """Consumers read an empty array as a clear road, so each unknown region is in it too."""
        found = [
            self._detection(header, State.PEDESTRIAN.value, each, self._pose(each, mounting))
            for each in result.pedestrians
        ]
        found += [
            self._detection(header, State.UNKNOWN.value, Pedestrian(verdict.region.box, 1.0), {})
            for verdict in result.verdicts
            if verdict.state is State.UNKNOWN
        ]
        return self.make("vision_msgs/Detection2DArray", header=header, detections=found)

    def disagreements(self, header: Any, found: Sequence[Disagreement]) -> Any:
        entries = [
            self.make(
                "metatoken_msgs/Disagreement",
                kind=each.kind,
                **_edges(each.box),
                score=each.score,
                track_id=each.track_id,
                distance_m=each.position.distance_m if each.position else math.nan,
            )
            for each in found
        ]
        return self.make("metatoken_msgs/DisagreementArray", header=header, disagreements=entries)

    def labels(self, header: Any, labels: Sequence[Label]) -> Any:
        found = [
            self._detection(header, each.category, (each.box, 1.0, each.track_id), {})
            for each in labels
        ]
        return self.make("vision_msgs/Detection2DArray", header=header, detections=found)

    def _detection(
        self, header: Any, category: str, found: Sequence[Any], pose: Mapping[str, Any]
    ) -> Any:
        """`found` starts with a box, its score and its track."""

        def make(name: str, **fields: Any) -> Any:
            return self.make(f"vision_msgs/{name}", **fields)

        box, score, track_id = found[:3]
        hypothesis = make("ObjectHypothesis", class_id=category, score=score)
        centre = make("Point2D", x=box.left + box.width / 2, y=box.top + box.height / 2)
        size = {"size_x": float(box.width), "size_y": float(box.height)}
        return make(
            "Detection2D",
            header=header,
            results=[make("ObjectHypothesisWithPose", hypothesis=hypothesis, **pose)],
            bbox=make("BoundingBox2D", center=make("Pose2D", position=centre), **size),
            id="" if track_id is None else str(track_id),
        )

    def _pose(self, person: Pedestrian, mounting: Mounting | None) -> dict[str, Any]:
        """Of their feet, in the optical frame. The uncertainty lies along the line of sight."""
        if not (mounting and person.position and person.range_m):
            return {}
        (nearest_m, farthest_m), axes = person.range_m, mounting.axes()
        x, y, z = (axes @ (*person.position, -mounting.height_m)).tolist()
        along = axes @ (*person.position, 0) / person.position.distance_m
        covariance = np.zeros((6, 6))
        deviation_m = (farthest_m - nearest_m) / _DEVIATIONS_IN_90_PERCENT
        covariance[:3, :3] = deviation_m**2 * np.outer(along, along) + _BODY_M**2 * np.eye(3)
        point = self.make("geometry_msgs/Point", x=x, y=y, z=z)
        pose = self.make("geometry_msgs/Pose", position=point)
        return {
            "pose": self.make(
                "geometry_msgs/PoseWithCovariance", pose=pose, covariance=covariance.ravel()
            )
        }

    def _score(self, region: Region, score: Score | Reason, thresholds: Thresholds) -> Any:
        scored = score if isinstance(score, Score) else None
        causes = dict(scored.causes if scored else ())
        reason = score if isinstance(score, Reason) else score.unseen
        return self.make(
            "metatoken_msgs/RegionScore",
            region=self._region(region),
            reason=reason.value if reason else "",
            p_pedestrian=scored.p_pedestrian if scored else math.nan,
            answer=(scored and scored.answer) or "",
            features=list(causes),
            contributions=np.array(list(causes.values()), float),
            clear_below=float(thresholds.clear),
            yes_from=float(thresholds.yes),
            strong_from=float(thresholds.strong),
        )

    def _verdict(self, verdict: Verdict) -> Any:
        score = verdict.score
        return self.make(
            "metatoken_msgs/RegionVerdict",
            region=self._region(verdict.region),
            state=STATE_CODES[verdict.state],
            reason=verdict.reason.value if verdict.reason else "",
            p_pedestrian=score.p_pedestrian if score else math.nan,
            p_hallucination=_or_nan(score.p_hallucination if score else None),
            answer=(score and score.answer) or "",
            changed_by=verdict.changed_by or "",
        )

    def _pedestrian(self, pedestrian: Pedestrian) -> Any:
        ahead_m, left_m = pedestrian.position or (math.nan, math.nan)
        return self.make(
            "metatoken_msgs/Pedestrian",
            **_edges(pedestrian.box),
            score=pedestrian.score,
            track_id=pedestrian.track_id or 0,
            ahead_m=ahead_m,
            left_m=left_m,
        )

    def _track(self, pedestrian: Pedestrian) -> Any:
        nearest_m, farthest_m = pedestrian.range_m or (math.nan, math.nan)
        ahead_mps, left_mps = pedestrian.velocity_mps or (math.nan, math.nan)
        return self.make(
            "metatoken_msgs/Track",
            track_id=pedestrian.track_id or 0,
            nearest_m=nearest_m,
            farthest_m=farthest_m,
            ahead_mps=ahead_mps,
            left_mps=left_mps,
            time_to_contact_s=_or_nan(pedestrian.time_to_contact_s),
        )

    def _sighting(self, sighting: Sighting) -> Any:
        return self.make(
            "metatoken_msgs/Sighting",
            thing=sighting.thing,
            p_present=_or_nan(sighting.p_present),
            reason=sighting.reason.value if sighting.reason else "",
        )

    def _region(self, region: Region) -> Any:
        edges = {name: round(edge) for name, edge in region.box._asdict().items()}
        return self.make("metatoken_msgs/Region", name=region.name, band=region.band, **edges)


def _edges(box: Box) -> dict[str, float]:
    return {name: float(edge) for name, edge in box._asdict().items()}


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
