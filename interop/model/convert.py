"""Download SmolLM2-135M-Instruct and write it as GGUF: convert.py OUTPUT.

llama.cpp's own converter knows every architecture, and needs PyTorch and Transformers for that.
This one knows a single model, and needs only llama.cpp's gguf package.
"""

import json
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
ARCHITECTURE = gguf.MODEL_ARCH.LLAMA


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, source):
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)  # and the chat template


def add_weights(writer, source, config):
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.deserialize((source / "model.safetensors").read_bytes())):
        weights = from_bfloat16(tensor["data"]).reshape(tensor["shape"])
        if name.endswith("q_proj.weight"):
            weights = interleave(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave(weights, config["num_key_value_heads"])
        if weights.ndim > 1:  # llama.cpp wants the norms in 32 bits
            weights = weights.astype(np.float16)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)


def from_bfloat16(data):
    """NumPy has no bfloat16, which is the upper half of a float32."""
    return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)


def interleave(weights, heads):
    """Transformers rotates a head's two halves against each other; llama.cpp rotates neighbours."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)


def main(output):
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        source = Path(snapshot_download(REPOSITORY, revision=REVISION, allow_patterns=FILES, local_dir=scratch))
        config = json.loads((source / "config.json").read_bytes())

        partial = source / output.name  # so that a file at output is always whole
        writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
        writer.add_name(REPOSITORY)
        add_shape(writer, config)
        add_tokenizer(writer, source)
        add_weights(writer, source, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(output)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
