"""Calibration bundles: all that was fitted, and what it was fitted for, in one zip file."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import safetensors.numpy
from safetensors import SafetensorError

from metatoken_node.config import ModelConfig
from metatoken_node.documents import Document, validated
from metatoken_node.errors import MetaTokenError
from metatoken_node.files import replacing
from metatoken_node.scoring.evidence import EvidenceHead
from metatoken_node.scoring.network import Network
from metatoken_node.shipped import CALIBRATION
from metatoken_node.types import Thresholds
from metatoken_node.vlm.model import VisionLanguageModel

FORMAT_VERSION = 2
LARGEST_BYTES = 64 << 20
REGIONS, CELLS, BOXES = "regions", "cells", "boxes"
"""The trees that score the four regions, any other region, and a box."""
_MANIFEST, _TREES, _EVIDENCE = "manifest.json", "trees/{}.txt", "evidence.safetensors"


class Binding(Document):
    """What shapes the features. Precision is absent on purpose: one bundle serves them all."""

    weights_sha256: str
    prompt: str
    template: str
    attention_layers: tuple[int, ...]
    patch_layers: tuple[int, ...]
    layout: str

    @classmethod
    def of(cls, model: VisionLanguageModel) -> "Binding":
        store, config, parts = model.store, model.config, model.store.preset.template
        return cls(
            weights_sha256=store.weights_sha256,
            prompt=config.prompt,
            template=(
                f"{parts.opening}{parts.before_image}{{image}}"
                f"{parts.after_image}{{prompt}}{parts.closing}"
            ),
            attention_layers=config.attention_layers,
            patch_layers=store.preset.patch_layers,
            layout=str(model.layout),
        )


class Fit(Document):
    """What turns one set of trees into calibrated decisions."""

    slope: float
    intercept: float
    thresholds: dict[str, Thresholds]


class Budget(Document):
    false_clear: float
    guaranteed: bool = False
    """Whether risk control set the thresholds, on drives that the models were not fitted on."""
    drives: int
    """With a pedestrian, that the thresholds rest on."""
    drives_for_guarantee: int
    inherited: tuple[str, ...] = ()
    """Bands with too few pedestrians, which keep the thresholds of the bundle before."""

    def __str__(self) -> str:
        budget = f"A miss budget of {self.false_clear:.1%}"
        if self.guaranteed:
            return f"{budget} is guaranteed on average, for drives like these {self.drives}."
        kept = "".join(
            f" The {band} regions had too few pedestrians, "
            "and keep their earlier thresholds and budget."
            for band in self.inherited
        )
        return (
            f"{budget} is met empirically. A guarantee needs {self.drives_for_guarantee} drives, "
            f"not fitted on, with pedestrians far and close; this bundle has {self.drives}.{kept}"
        )


class Manifest(Document):
    format_version: int = FORMAT_VERSION
    binding: Binding
    answer_prior: float
    """The answer is yes when the log-odds of yes against no exceed this."""
    fits: dict[str, Fit]
    miss_budget: Budget
    fitted_on: tuple[str, ...] = ()
    thresholds_from: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    trees: Mapping[str, str]
    evidence: EvidenceHead

    def save(self, path: Path) -> None:
        arrays = {
            f"{part}.{name}": array
            for part, network in vars(self.evidence).items()
            for name, array in vars(network).items()
        }
        members: dict[str, str | bytes] = {
            _MANIFEST: self.manifest.model_dump_json(indent=2),
            **{_TREES.format(name): text for name, text in self.trees.items()},
            _EVIDENCE: safetensors.numpy.save(arrays),
        }
        with replacing(path) as partial, ZipFile(partial, "w") as archive:
            for name, content in members.items():
                archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)

    @classmethod
    def load(cls, path: Path, binding: Binding) -> "Bundle":
        """Read a bundle, and refuse it unless it was fitted for `binding`."""
        try:
            with ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
                    raise MetaTokenError(f"{path}: unpacks to over {LARGEST_BYTES >> 20} MB")
                content = json.loads(archive.read(_MANIFEST))
                if (version := content["format_version"]) != FORMAT_VERSION:
                    raise MetaTokenError(
                        f"{path}: has bundle format {version}; this release reads {FORMAT_VERSION}"
                    )
                manifest = validated(Manifest, content, path)
                names = sorted({REGIONS, CELLS, BOXES, *manifest.fits})
                trees = {name: archive.read(_TREES.format(name)).decode() for name in names}
                arrays = safetensors.numpy.load(archive.read(_EVIDENCE))
                networks = (
                    Network(*(arrays[f"{part.name}.{each.name}"] for each in fields(Network)))
                    for part in fields(EvidenceHead)
                )
                bundle = cls(manifest, trees, EvidenceHead(*networks))
        except OSError as error:
            raise MetaTokenError(f"{path}: {error.strerror}") from None
        except (BadZipFile, zlib.error, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise MetaTokenError(f"{path}: not a whole calibration bundle ({error})") from None
        differences = [
            f"{name} is {getattr(binding, name)!r}, but was {fitted!r}"
            for name, fitted in bundle.manifest.binding
            if fitted != getattr(binding, name)
        ]
        if differences:
            raise MetaTokenError(
                f"{path} was fitted for other settings: {'; '.join(differences)}. "
                "Restore them, or fit a bundle with `metatoken calibrate`"
            )
        return bundle


def shipped_bundle(config: ModelConfig) -> Path:
    name = config.preset if config.layout == "mosaic" else f"{config.preset}-{config.layout}"
    if not (path := CALIBRATION / f"{name}.bundle").exists():
        raise MetaTokenError(
            f"no bundle ships for {config.preset} with the {config.layout} layout; fit one with "
            "`metatoken calibrate DRIVE... --config FILE --out my.bundle`"
        )
    return path
