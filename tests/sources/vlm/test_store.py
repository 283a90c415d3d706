import os
import subprocess
import sys
import time

import huggingface_hub
import pytest
from hub import slow_hub

from metatoken_node import MetaTokenError
from metatoken_node.config import ModelConfig
from metatoken_node.sources.vlm.store import ModelStore, model_store
from metatoken_node.system.files import sha256


@pytest.fixture
def empty_cache(model, tmp_path, monkeypatch):
    """The model's source folder, with the cache then moved to an empty place."""
    source = model.store.source
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return source


def test_a_named_folder_converts_offline_and_without_pytorch(model, empty_cache, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None)\n"
        "from metatoken_node.config import ModelConfig\n"
        "from metatoken_node.sources.vlm.store import model_store\n"
        "store = model_store(ModelConfig(folder=sys.argv[1]))\n"
        "print(store.decoder(), store.encoder('int8'), sep='\\n')"
    )
    paths = subprocess.check_output([sys.executable, "-c", script, empty_cache], text=True).split()
    store = model_store(ModelConfig(prepared_only=True))
    assert paths == [str(store.decoder()), str(store.encoder("int8"))]
    assert store.folder != model.store.folder
    assert sha256(store.decoder()) == sha256(model.store.decoder())


def test_a_download_that_fails_its_checksum_is_refused(empty_cache, tmp_path, monkeypatch):
    (tmp_path / "wrong").write_text("{}")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tmp_path / "wrong")
    with pytest.raises(MetaTokenError, match="fails its checksum"):
        model_store(ModelConfig()).decoder()


def test_a_vehicle_never_downloads_or_converts(empty_cache):
    with pytest.raises(MetaTokenError, match="metatoken prepare"):
        model_store(ModelConfig(prepared_only=True)).decoder()


def test_a_folder_that_is_no_model_is_named(empty_cache, tmp_path):
    (tmp_path / "config.json").symlink_to(empty_cache / "config.json")
    with pytest.raises(MetaTokenError, match=r"has no model\.safetensors, tokenizer\.json"):
        model_store(ModelConfig(folder=tmp_path))
    (tmp_path / "tokenizer.json").symlink_to(empty_cache / "tokenizer.json")
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(MetaTokenError, match=r"model\.safetensors: "):
        model_store(ModelConfig(folder=tmp_path)).decoder()


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(MetaTokenError, match="smolvlm-256m"):
        model_store(ModelConfig(preset="gpt"))


@pytest.mark.parametrize("part", ["encoder", "decoder", "embeddings"])
def test_a_damaged_conversion_is_refused_on_a_vehicle_and_rebuilt_elsewhere(
    model, empty_cache, part, monkeypatch
):
    def built(**settings):
        store = model_store(ModelConfig(**settings))
        return store.encoder("int8") if part == "encoder" else getattr(store, part)()

    monkeypatch.setattr(ModelStore, "source", empty_cache)
    path = built()
    whole = sha256(path)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.truncate() if part == "embeddings" else file.write(bytes(64 << 10))
    with pytest.raises(MetaTokenError, match="fails its check; run `metatoken prepare`"):
        built(prepared_only=True)
    assert sha256(built()) == whole


def test_a_killed_download_is_swept_up_by_the_next_and_a_running_one_is_not(tmp_path):
    def partials():
        return set(tmp_path.rglob("*.incomplete"))

    def downloading(known):
        command = [sys.executable, "-m", "metatoken_node", "prepare"]
        process = subprocess.Popen(command, env=os.environ | settings)
        while not partials() - known and process.poll() is None:
            time.sleep(0.05)
        return process

    with slow_hub(tmp_path) as settings:
        with downloading(set()) as first:
            sweep = "from metatoken_node.runtime.downloads import _discard_abandoned as s; s(%r)"
            hub_id = model_store(ModelConfig()).preset.hub_id
            subprocess.run([sys.executable, "-c", sweep % hub_id], env=os.environ | settings)
            first.kill()
        [abandoned] = partials()
        with downloading({abandoned}) as second:
            second.terminate()
    assert partials() == set()
