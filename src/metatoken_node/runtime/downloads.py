"""Pinned files from the Hugging Face hub, through its own cache."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from metatoken_node.errors import MetaTokenError
from metatoken_node.system.files import sha256


def download(hub_id: str, revision: str, name: str, expected_sha256: str, section: str) -> Path:
    """A cached copy that has been damaged is fetched again. `section` is the config's."""
    from huggingface_hub import hf_hub_download  # Slow to import, and rarely needed.

    _discard_abandoned(hub_id)
    for again in (False, True):
        try:
            path = Path(hf_hub_download(hub_id, name, revision=revision, force_download=again))
        except Exception as error:  # The hub's errors share no class across its HTTP libraries.
            raise MetaTokenError(
                f"cannot download {name} of {hub_id} ({' '.join(str(error).split())}); "
                f"without a network, set {section}.folder to a copy of the model"
            ) from error
        if sha256(path) == expected_sha256:
            return path
    raise MetaTokenError(f"{name} of {hub_id} fails its checksum, even when downloaded again")


def _discard_abandoned(hub_id: str) -> None:
    """The hub names each attempt's file anew, so that of a killed process would stay for ever."""
    from huggingface_hub.constants import HF_HUB_CACHE
    from huggingface_hub.file_download import repo_folder_name

    repository = repo_folder_name(repo_id=hub_id, repo_type="model")
    for partial in Path(HF_HUB_CACHE, repository, "blobs").glob("*.*.incomplete"):
        lock = Path(HF_HUB_CACHE, ".locks", repository, f"{partial.name.partition('.')[0]}.lock")
        with suppress(OSError), FileLock(lock, timeout=0):  # Held while that download runs.
            partial.unlink()
