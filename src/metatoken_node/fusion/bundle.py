"""The detector's calibration bundle: all that was fitted, and what it was fitted for."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from metatoken_node.camera.regions import BANDS
from metatoken_node.config import Config, ModelConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.reading import BOXES, PARTS, REGIONS, known_features, meta_models_for
from metatoken_node.scoring.archive import (
    BoxBinding,
    Contents,
    check_binding,
    read_archive,
    variant,
    write_archive,
)
from metatoken_node.scoring.meta_model import MetaModel
from metatoken_node.scoring.network import Network
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.patch_boxes import BOX_FEATURES
from metatoken_node.sources.vlm.patches import EvidenceHead
from metatoken_node.system.documents import Document
from metatoken_node.types import SOURCES, SourceName, Thresholds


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
    cross_validated: dict[str, float] = Field({})
    """By band, the false clear of thresholds that were set on the other folds."""
    earlier: dict[str, float] = Field({})
    """By band, the false clear on the same frames of the bundle that this one started from."""
    capped: tuple[str, ...] = ()
    """Bands whose own threshold failed in cross-validation, and is no higher than the earlier."""

    def __str__(self) -> str:
        return " ".join([self._outcome(), *self._cautions(), self._guarantee()])

    def _outcome(self) -> str:
        figures = ", ".join(f"{share:.1%} {band}" for band, share in self.cross_validated.items())
        is_over = max(self.cross_validated.values(), default=1) > self.false_clear
        return (
            f"Cross-validated false clear is {figures}, which is "
            f"{'OVER' if is_over else 'within'} the miss budget of {self.false_clear:.1%}."
        )

    def _cautions(self) -> Iterator[str]:
        for band, share in self.cross_validated.items():
            if share > self.earlier.get(band, 1):
                yield (
                    f"The {band} regions are LESS SAFE than with the earlier bundle, which has "
                    f"{self.earlier[band]:.1%}; a smaller --miss-budget would keep that."
                )
        for band in self.capped:
            yield (
                f"A {band} threshold set on these frames was over budget on those left out, so "
                "nothing is clear there that the earlier bundle would not call clear."
            )
        for band in self.inherited:
            yield f"The {band} regions had too few pedestrians, and keep their earlier thresholds."

    def _guarantee(self) -> str:
        if self.guaranteed:
            return (
                f"A miss budget of {self.false_clear:.1%} is guaranteed on average, "
                f"for drives like these {self.drives}."
            )
        return (
            f"A guarantee needs {self.drives_for_guarantee} drives, not fitted on, "
            f"with pedestrians far and close; this bundle has {self.drives}."
        )


class Manifest(Contents):
    COMMAND: ClassVar[str] = "calibrate DRIVE..."
    kind: str = "pedestrians"
    box_binding: BoxBinding | None = None
    answer_prior: float = 0
    """The answer is yes when the log-odds of yes against no exceed this."""
    box_scaling: tuple[float, float] = (1, 0)
    """The slope and intercept that calibrate the logits of the detector's boxes."""
    look_half_life_s: float = Field(0.5, gt=0)
    """The age at which a look of the language model has half its say."""
    fits: dict[str, Fit]
    miss_budget: Budget
    thresholds_from: tuple[str, ...] = ()

    @property
    def sources(self) -> tuple[SourceName, ...]:
        """Those that it was fitted for."""
        bindings = {"boxes": self.box_binding, "vlm": self.binding}
        return tuple(name for name in SOURCES if bindings[name])

    def meta_models(self) -> dict[str, tuple[str, tuple[SourceName, ...]]]:
        """For each that scores regions: its kind, and the sources that it reads."""
        found = {name: (kind, sources) for name, kind, sources in meta_models_for(self.sources)}
        parts = (name for name in PARTS if name in self.fits and self.binding)
        return found | dict.fromkeys(parts, (REGIONS, ("vlm",)))


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    trees: Mapping[str, str]
    evidence: EvidenceHead | None
    """None without a language model that gives patches."""

    def save(self, path: Path) -> None:
        arrays = {
            f"{part}.{name}": array
            for part, network in (vars(self.evidence) if self.evidence else {}).items()
            for name, array in vars(network).items()
        }
        write_archive(path, self.manifest, self.trees, arrays)

    @classmethod
    def load(
        cls, path: Path, models: Models, sources: Collection[SourceName] | None = None
    ) -> "Bundle":
        """Read a bundle, and refuse it unless it was fitted for these models."""
        bundle = cls.read(path, sources)
        for source in bundle.manifest.sources:
            bundle.check_suits(models, source, path)
        return bundle

    def check_suits(self, models: Models, source: SourceName, path: Path) -> None:
        manifest = self.manifest
        if source == "boxes" and manifest.box_binding:
            check_binding(path, manifest.box_binding, models.boxes.binding(), Manifest.COMMAND)
        if source == "vlm" and manifest.binding:
            check_binding(path, manifest.binding, models.vlm.binding(), Manifest.COMMAND)
            if self.evidence and not models.vlm.encoder.takes(self.evidence.guesser):
                raise MetaTokenError(
                    f"{path}: its evidence head does not fit the encoder's patches"
                )

    @classmethod
    def read(cls, path: Path, sources: Collection[SourceName] | None = None) -> "Bundle":
        """Only its parts for `sources`, if those are given."""
        with read_archive(path, Manifest) as (manifest, trees, arrays):
            manifest = _narrowed(manifest, sources or manifest.sources, path)
            names, head = list(manifest.meta_models()), None
            if manifest.binding and manifest.binding.patch_layers:
                networks = (
                    Network(*(arrays[f"{part.name}.{each.name}"] for each in fields(Network)))
                    for part in fields(EvidenceHead)
                )
                names, head = [*names, BOXES], EvidenceHead(*networks)
                head.check_shapes()
            bundle = cls(manifest, {name: trees[name] for name in sorted(names)}, head)
            bundle._check()
            return bundle

    @cached_property
    def meta_models(self) -> dict[str, MetaModel]:
        scalings = {name: (fit.slope, fit.intercept) for name, fit in self.manifest.fits.items()}
        return {name: MetaModel(text, *scalings.get(name, ())) for name, text in self.trees.items()}

    def _check(self) -> None:
        """What would otherwise fail on the first frame, and again after every respawn."""
        for name, (kind, sources) in self.manifest.meta_models().items():
            if name not in self.manifest.fits:
                raise ValueError(f"it lacks fits.{name}")
            if missing := set(BANDS) - self.manifest.fits[name].thresholds.keys():
                raise ValueError(f"it lacks fits.{name}.thresholds.{min(missing)}")
            self.meta_models[name].check_reads(known_features(kind, sources, bool(self.evidence)))
        if self.evidence and tuple(self.meta_models[BOXES].names) != BOX_FEATURES:
            raise ValueError("the box trees read other features")


def _narrowed(manifest: Manifest, sources: Collection[SourceName], path: Path) -> Manifest:
    if not sources:
        raise ValueError("it names no source")
    if missing := set(sources) - set(manifest.sources):
        raise MetaTokenError(
            f"{path} was fitted without the source {min(missing)}; leave `sources` out, or fit a "
            f"bundle with `metatoken {Manifest.COMMAND}`"
        )
    unused = {
        key: None
        for name, key in (("boxes", "box_binding"), ("vlm", "binding"))
        if name not in sources
    }
    manifest = manifest.model_copy(update=unused)
    fits = {name: fit for name, fit in manifest.fits.items() if name in manifest.meta_models()}
    return manifest.model_copy(update={"fits": fits})


def bundle_path(config: Config, camera: str) -> Path:
    """The detector alone does not care which language model is configured."""
    model = config.model if "vlm" in (config.sources or SOURCES) else ModelConfig()
    return config.cameras[camera].bundle or shipped_bundle(model)


def shipped_bundle(config: ModelConfig) -> Path:
    return Manifest.shipped(config, *variant(config))
