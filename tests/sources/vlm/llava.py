"""A small random model of LLaVA-1.5's architecture, in transformers and as a GGUF pair."""

import gguf
import numpy as np
import torch
import transformers

from metatoken_node.sources.vlm.gguf_export import (
    _DECODER_BLOCK,
    _VISION_BLOCK,
    _pair_rotary_rows,
    finish,
)

SIDE_PX, WIDTH, HEADS, LAYERS = 336, 64, 2, 3
MEAN, DEVIATION = (0.481, 0.458, 0.408), (0.269, 0.261, 0.276)
_SHAPE = {
    "hidden_size": WIDTH,
    "intermediate_size": 2 * WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
}
_PIECES = sorted({word[:end] for word in ("▁Yes", "▁yes", "▁No", "▁no") for end in range(1, 5)})
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *_PIECES]


def random_llava():
    torch.manual_seed(0)
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**_SHAPE, image_size=SIDE_PX, patch_size=14),
        text_config=transformers.LlamaConfig(**_SHAPE, vocab_size=len(TOKENS), rms_norm_eps=1e-5),
        image_token_index=0,
        attn_implementation="eager",
    )
    llava = transformers.LlavaForConditionalGeneration(config).requires_grad_(False).eval()
    for name, parameter in llava.named_parameters():
        parameter.normal_(float("norm.weight" in name.replace("1", "").replace("2", "")), 0.12)
    # Its reply then nearly always begins with yes or no.
    head = llava.lm_head.weight
    head[TOKENS.index("▁Yes")] *= 100
    head[TOKENS.index("▁No")] = -head[TOKENS.index("▁Yes")]
    return llava


def write_decoder(llava, path, architecture="llama", **keys):
    weights = {name: each.numpy() for name, each in llava.model.language_model.state_dict().items()}
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(LAYERS)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(2 * WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    for key, value in keys.items():
        getattr(writer, f"add_{key}")(value)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.UNKNOWN] + [kinds.CONTROL] * 2 + [kinds.BYTE] * 256 + [kinds.NORMAL] * len(_PIECES)
    )
    writer.add_tensor("token_embd.weight", weights["embed_tokens.weight"])
    writer.add_tensor("output_norm.weight", weights["norm.weight"])
    writer.add_tensor("output.weight", llava.lm_head.weight.numpy())
    for layer in range(LAYERS):
        for name, source in _DECODER_BLOCK.items():
            weight = weights[f"layers.{layer}.{source}.weight"]
            if name in ("attn_q", "attn_k"):
                weight = _pair_rotary_rows(weight, HEADS)
            writer.add_tensor(f"blk.{layer}.{name}.weight", weight)
    finish(writer)
    return path


def write_projector(llava, path):
    tower = llava.model.vision_tower.state_dict()
    weights = {name.removeprefix("vision_model."): each.numpy() for name, each in tower.items()}
    writer = _vision_writer(path, "mlp")
    writer.add_tensor("v.class_embd", weights["embeddings.class_embedding"])
    kernel = weights["embeddings.patch_embedding.weight"]
    writer.add_tensor("v.patch_embd.weight", kernel.astype(np.float16))
    writer.add_tensor("v.position_embd.weight", weights["embeddings.position_embedding.weight"])
    modules = {"pre_ln": "pre_layrnorm"} | {
        f"blk.{layer}.{name}": f"encoder.layers.{layer}.{source}"
        for layer in range(LAYERS - 1)
        for name, source in _VISION_BLOCK.items()
    }
    for part in ("weight", "bias"):
        for name, source in modules.items():
            writer.add_tensor(f"v.{name}.{part}", weights[f"{source}.{part}"])
        for index, linear in ((0, "linear_1"), (2, "linear_2")):
            tensor = llava.model.multi_modal_projector.get_parameter(f"{linear}.{part}")
            writer.add_tensor(f"mm.{index}.{part}", tensor.numpy())
    finish(writer)
    return path


def write_gemma3_projector(path):
    writer = _vision_writer(path, "gemma3", layers=0)
    writer.add_tensor("v.patch_embd.weight", np.zeros((WIDTH, 3, 14, 14), np.float16))
    writer.add_tensor("v.position_embd.weight", np.zeros((576, WIDTH), np.float32))
    writer.add_tensor("mm.input_projection.weight", np.zeros((WIDTH, WIDTH), np.float32))
    writer.add_tensor("mm.soft_emb_norm.weight", np.ones(WIDTH, np.float32))
    finish(writer)
    return path


def _vision_writer(path, kind, layers=LAYERS - 1):
    """As llama.cpp's converter does, it leaves out the last layer, which LLaVA never reads."""
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_projection_dim(WIDTH)
    writer.add_vision_image_size(SIDE_PX)
    writer.add_vision_patch_size(14)
    writer.add_vision_embedding_length(WIDTH)
    writer.add_vision_feed_forward_length(2 * WIDTH)
    writer.add_vision_block_count(layers)
    writer.add_vision_head_count(HEADS)
    writer.add_vision_attention_layernorm_eps(1e-5)
    writer.add_vision_image_mean(MEAN)
    writer.add_vision_image_std(DEVIATION)
    return writer
