"""The converted model against the original, in transformers."""

from contextlib import closing

import numpy as np
import pytest
from scenes import LEVEL

from metatoken_node.camera.mosaic import MOSAIC
from metatoken_node.captions.captioner import PROMPT
from metatoken_node.captions.generation import generate
from metatoken_node.config import ModelConfig
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.tools.bench.baseline import Baseline
from metatoken_node.types import Box, Region

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = [pytest.mark.parity, pytest.mark.slow]

LAYERS = (0, 19, 29)


@pytest.fixture(scope="module")
def exact():
    config = ModelConfig(
        precision="fp32", provider="cpu", attention_layers=LAYERS, merge_patches=False
    )
    with closing(VisionLanguageModel(config)) as model:
        yield model


@pytest.fixture(scope="module")
def original(exact):
    return transformers.Idefics3ForConditionalGeneration.from_pretrained(
        exact.store.source, dtype=torch.float32, attn_implementation="eager"
    ).requires_grad_(False)


@pytest.fixture(scope="module")
def mosaic(street):
    return MOSAIC.compose(street, LEVEL.quadrants(640, 272))


@pytest.fixture(scope="module")
def vision(original, mosaic):
    """Tokens (8, 8, width) and patches (32, 32, features)."""
    pixels = torch.from_numpy(mosaic).permute(2, 0, 1)[None] / 127.5 - 1
    encoder = original.model.vision_model
    states = encoder(pixels, output_hidden_states=True)
    tokens = original.model.connector(states.last_hidden_state)
    taps = [encoder.encoder.layers[n].layer_norm1(states.hidden_states[n]) for n in (6, 9)]
    return tokens.reshape(8, 8, -1).numpy(), torch.cat(taps, -1).reshape(32, 32, -1).numpy()


def cosine(one, other):
    lengths = np.linalg.norm(one, axis=-1) * np.linalg.norm(other, axis=-1)
    return (one * other).sum(-1) / lengths


def run_original(original, exact, image_tokens):
    embed = original.get_input_embeddings()
    parts = (
        embed(torch.tensor(exact.prefix_tokens)),
        torch.from_numpy(image_tokens.reshape(-1, image_tokens.shape[-1])),
        embed(torch.tensor(exact.suffix_tokens)),
    )
    return original(
        inputs_embeds=torch.cat(parts)[None], output_attentions=True, output_hidden_states=True
    )


def test_text_tokenizes_alike(exact):
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(exact.store.source / "tokenizer.json")
    )
    prompt = (
        "<|im_start|>User:<fake_token_around_image><global-img><fake_token_around_image>"
        f"{exact.config.prompt}<end_of_utterance>\nAssistant:"
    )
    assert exact.prefix_tokens + exact.suffix_tokens == tokenizer.encode(prompt)
    text = "Är det 12 fotgängare?  It's a  child's bike.\n"
    assert exact.vocabulary.tokenize(text) == tokenizer.encode(text)


def test_the_fp32_encoder_matches(exact, mosaic, vision):
    for ours, theirs in zip(*exact.encoder.encode([mosaic], [None]), vision, strict=True):
        assert np.abs(ours - theirs).max() < 2e-3 * np.abs(theirs).max()


def test_the_int8_encoder_stays_close(describer, mosaic, vision):
    [encoded] = describer.captioner.model.encoder.encode([mosaic], [None])
    for ours, theirs in zip(encoded, vision, strict=True):
        assert cosine(ours, theirs).mean() > 0.96


def test_each_region_of_the_batch_matches_its_own_pass(exact, original, mosaic, vision):
    predictions = exact.ask(mosaic).predictions
    assert [each.image_attention.shape for each in predictions] == [
        (3, 9, count) for count in (24, 24, 8, 8)
    ]
    for ours, window in zip(
        predictions, [slot.window(64) for slot in MOSAIC.slots.values()], strict=True
    ):
        theirs = run_original(original, exact, vision[0][window])
        logits = theirs.logits[0, -1].numpy()
        assert np.corrcoef(ours.logits, logits)[0, 1] > 0.998
        words = exact.yes_tokens + exact.no_tokens
        assert ours.logits[words] == pytest.approx(logits[words], abs=0.4)

        start = len(exact.prefix_tokens)
        cells = slice(start, start + ours.image_attention.shape[-1])
        attention = np.stack([theirs.attentions[n][0, :, -1, cells] for n in LAYERS])
        by_head = np.abs(ours.image_attention - attention).sum(-1) / attention.sum(-1)
        assert np.median(by_head) < 0.06
        assert by_head.max() < 0.3

        # transformers gives the last layer's state after the final norm.
        last = original.model.text_model.norm(torch.from_numpy(ours.hidden[-1])).numpy()
        hidden = np.stack([theirs.hidden_states[n + 1][0, -1] for n in LAYERS])
        assert cosine(np.vstack([ours.hidden[:-1], last]), hidden).min() > 0.995


@pytest.mark.parametrize("decoding", ["greedy", "beam"])
def test_decoding_writes_what_transformers_does(exact, vision, decoding):
    """Both read our logits, since Q8_0 alone would soon turn a near tie the other way."""
    image, suffix = vision[0].reshape(64, -1), exact.after_image(PROMPT)
    [turn] = exact.read([image], suffix)
    ours = [each.token for each in generate(exact, turn, decoding, most_tokens=5)]
    known = {(): turn}

    def our_logits(_module, _inputs, output):
        texts = [tuple(each) for each in written.pop().tolist()]
        for text in set(texts) - known.keys():
            [known[text]] = exact.decoder.extend(
                [(known[text[:-1]].strand, exact.embed(text[-1:]))]
            )
        output.logits = torch.tensor(np.array([known[each].prediction.logits for each in texts]))[
            :, None
        ]

    small = transformers.LlamaConfig(
        vocab_size=exact.vocabulary.size,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        bos_token_id=1,
        eos_token_id=49279,
    )
    shell, written = transformers.LlamaForCausalLM(small), []
    shell.register_forward_pre_hook(
        lambda _, __, given: written.append(given["input_ids"][:, 1:]), with_kwargs=True
    )
    shell.register_forward_hook(our_logits)
    search = {"num_beams": 5, "repetition_penalty": 1.5} if decoding == "beam" else {}
    theirs = shell.generate(torch.tensor([[1]]), max_new_tokens=5, use_cache=False, **search)
    assert ours == theirs[0, 1:].tolist()


def test_the_baseline_encodes_one_tile_and_gives_the_models_answer(exact, original, mosaic, vision):
    with closing(Baseline(ModelConfig())) as baseline:
        [logits] = baseline.ask(mosaic, [Region("whole", "far", Box(0, 0, 512, 512))])
        assert baseline.tokens_per_region == len(exact.prefix_tokens + exact.suffix_tokens) + 64
    theirs = run_original(original, exact, vision[0]).logits[0, -1].numpy()
    assert np.corrcoef(logits, theirs)[0, 1] > 0.995
    assert logits[exact.yes_tokens] == pytest.approx(theirs[exact.yes_tokens], abs=0.5)
