"""Write a checkpoint as the GGUF files that llama.cpp loads."""

from pathlib import Path

import gguf
import numpy as np

from metatoken_node.sources.vlm.checkpoint import Checkpoint
from metatoken_node.types import Floats

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_DECODER_BLOCK = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
_VISION_BLOCK = {
    "ln1": "layer_norm1",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_out": "self_attn.out_proj",
    "ln2": "layer_norm2",
    "ffn_up": "mlp.fc1",
    "ffn_down": "mlp.fc2",
}


def write_decoder(checkpoint: Checkpoint, path: Path) -> None:
    """The language model, with its matrices in Q8_0."""
    text = checkpoint.architecture.text_config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(text.num_hidden_layers)
    writer.add_context_length(text.max_position_embeddings)
    writer.add_embedding_length(text.hidden_size)
    writer.add_feed_forward_length(text.intermediate_size)
    writer.add_head_count(text.num_attention_heads)
    writer.add_head_count_kv(text.num_key_value_heads)
    writer.add_layer_norm_rms_eps(text.rms_norm_eps)
    writer.add_rope_freq_base(text.rope_theta)
    _add_vocabulary(writer, checkpoint)

    def add(name: str, weight: Floats) -> None:
        if weight.ndim == 1:
            writer.add_tensor(f"{name}.weight", weight)
        else:
            writer.add_tensor(f"{name}.weight", gguf.quantize(weight, _Q8_0), raw_dtype=_Q8_0)

    add("token_embd", checkpoint.token_embeddings())
    add("output_norm", checkpoint.tensor("model.text_model.norm.weight"))
    add("output", checkpoint.tensor("lm_head.weight"))
    rotated = {"attn_q": text.num_attention_heads, "attn_k": text.num_key_value_heads}
    for layer in range(text.num_hidden_layers):
        for name, source in _DECODER_BLOCK.items():
            weight = checkpoint.tensor(f"model.text_model.layers.{layer}.{source}.weight")
            if name in rotated:
                weight = _pair_rotary_rows(weight, rotated[name])
            add(f"blk.{layer}.{name}", weight)
    finish(writer)


def write_projector(checkpoint: Checkpoint, path: Path) -> None:
    """The vision encoder in f16, as llama.cpp's own `mtmd` library runs it."""
    vision = checkpoint.architecture.vision_config
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(checkpoint.architecture.text_config.hidden_size)
    writer.add_vision_projector_scale_factor(checkpoint.architecture.scale_factor)
    writer.add_vision_image_size(vision.image_size)
    writer.add_vision_preproc_image_size(vision.image_size)
    writer.add_vision_patch_size(vision.patch_size)
    writer.add_vision_embedding_length(vision.hidden_size)
    writer.add_vision_feed_forward_length(vision.intermediate_size)
    writer.add_vision_block_count(vision.num_hidden_layers)
    writer.add_vision_head_count(vision.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(vision.layer_norm_eps)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)

    writer.add_tensor("mm.model.fc.weight", checkpoint.projection().astype(np.float16))
    positions = checkpoint.vision("embeddings.position_embedding.weight")
    writer.add_tensor("v.position_embd.weight", positions)
    modules = {"patch_embd": "embeddings.patch_embedding", "post_ln": "post_layernorm"} | {
        f"blk.{layer}.{name}": f"encoder.layers.{layer}.{source}"
        for layer in range(vision.num_hidden_layers)
        for name, source in _VISION_BLOCK.items()
    }
    for name, source in modules.items():
        for part in ("weight", "bias"):
            tensor = checkpoint.vision(f"{source}.{part}")
            kind = np.float16 if tensor.ndim == 2 else np.float32
            writer.add_tensor(f"v.{name}.{part}", tensor.astype(kind))
    finish(writer)


def _pair_rotary_rows(weight: Floats, heads: int) -> Floats:
    """transformers rotates row i of a head with row i + half; llama.cpp rotates adjacent rows."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    tokenizer = checkpoint.tokenizer()
    control = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    words = {index: word for word, index in tokenizer["model"]["vocab"].items()} | control
    ids = range(checkpoint.architecture.text_config.vocab_size)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([words[index] for index in ids])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if index in control else gguf.TokenType.NORMAL for index in ids]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    control_ids = {word: index for index, word in control.items()}
    writer.add_bos_token_id(control_ids["<|im_start|>"])
    writer.add_eos_token_id(control_ids["<end_of_utterance>"])
    writer.add_add_bos_token(False)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
