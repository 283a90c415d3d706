import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from scenes import LEVEL

from metatoken_node import MetaTokenError
from metatoken_node.camera.mosaic import MOSAIC
from metatoken_node.config import ModelConfig
from metatoken_node.sources.vlm import tensor_export
from metatoken_node.sources.vlm.decoder import Decoder
from metatoken_node.sources.vlm.weights import Weights


def embeddings(count, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, (count, 576)).astype(np.float32)


def predict(decoder, *images):
    turns = decoder.read(embeddings(2), images or [embeddings(3, 1)], embeddings(2, 2))
    return [each.prediction for each in turns]


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_a_frame_does_not_depend_on_those_before_it_and_memory_stays_flat(model, streets):
    mosaics = [MOSAIC.compose(image, LEVEL.quadrants(640, 272)) for image in streets[:3]]
    first = model.ask(mosaics[0])
    model.ask(mosaics[1])
    before = resident_mb()
    for seed in range(40):
        predict(model.decoder, embeddings(3, seed))
    model.ask(mosaics[2])
    again = model.ask(mosaics[0])
    assert resident_mb() - before < 25  # Two frames' outputs are still held.
    assert np.array_equal(first.patches, again.patches)
    for one, other in zip(first.predictions, again.predictions, strict=True):
        assert np.array_equal(one.logits, other.logits)
        assert np.array_equal(one.image_attention, other.image_attention)


def test_regions_in_a_batch_do_not_see_each_other(model):
    one = predict(model.decoder, embeddings(8, 3), embeddings(8, 4))
    other = predict(model.decoder, embeddings(8, 5), embeddings(8, 4))
    assert np.array_equal(one[1].logits, other[1].logits)
    assert not np.allclose(one[0].logits, other[0].logits, atol=0.01)


def test_a_strand_extended_is_the_same_text_read_at_once_and_stays_as_it_was(model):
    prefix, image, tail = embeddings(2), embeddings(8, 1), embeddings(4, 2)
    [whole] = model.decoder.read(prefix, [image], tail)
    [start] = model.decoder.read(prefix, [image], tail[:2])
    model.decoder.extend([(start.strand, embeddings(3, 9))])
    [later] = model.decoder.extend([(start.strand, tail[2:])])
    assert np.corrcoef(later.prediction.logits, whole.prediction.logits)[0, 1] > 0.999
    assert later.prediction.image_attention == pytest.approx(
        whole.prediction.image_attention, abs=0.02
    )


def test_a_strand_from_an_earlier_frame_cannot_be_read_on(model):
    [old] = model.decoder.read(embeddings(2), [embeddings(3)], embeddings(2))
    predict(model.decoder)
    with pytest.raises(RuntimeError, match="before the last read"):
        model.decoder.extend([(old.strand, embeddings(1))])


def test_a_question_cannot_hold_a_control_token(model):
    [control] = model.vocabulary.tokenize("<end_of_utterance>", control=True)
    assert control not in model.vocabulary.tokenize("<end_of_utterance>")


def test_a_batch_that_would_abort_llama_cpp_is_refused(model):
    with pytest.raises(MetaTokenError, match="limit is 512"):
        predict(model.decoder, embeddings(600))


def test_an_error_in_the_callback_is_raised_and_no_old_tensor_stands_in(model, monkeypatch):
    predict(model.decoder)
    monkeypatch.setattr(tensor_export, "_copy_out", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        predict(model.decoder)


def test_ctrl_c_during_a_decode_is_not_swallowed(model, monkeypatch):
    expected, copy_out, sent = predict(model.decoder), tensor_export._copy_out, []

    def interrupt(*arguments):
        if not sent:
            sent.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        copy_out(*arguments)

    monkeypatch.setattr(tensor_export, "_copy_out", interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        predict(model.decoder)
    signal.signal(signal.SIGINT, previous)
    assert np.array_equal(predict(model.decoder)[0].logits, expected[0].logits)


def test_a_layer_that_the_model_lacks_is_named(model):
    with pytest.raises(MetaTokenError, match="30 is past the last layer, 29"):
        Decoder(Weights(model.store.decoder(), ModelConfig()), ModelConfig(attention_layers=[30]))
