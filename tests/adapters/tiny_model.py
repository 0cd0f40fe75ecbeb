"""Granite 4.0 350M for Ollama: converted once from Hugging Face, and then kept in the user's cache."""

import ast
import json
import os
import re
import struct
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download

REPOSITORY = "ibm-granite/granite-4.0-350m"
REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "argi-actions-tests"


def modelfile():
    """The path to give to `ollama create NAME --file`."""
    weights = CACHE / f"granite-{REVISION[:8]}-q8.gguf"
    if not weights.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = weights.with_suffix(f".{os.getpid()}")
        convert(Path(snapshot_download(REPOSITORY, revision=REVISION, allow_patterns=FILES)), partial)
        partial.replace(weights)
    jinja = Path(hf_hub_download(REPOSITORY, "chat_template.jinja", revision=REVISION)).read_text("utf-8")
    # Several threads wait for each other, which is very slow while other tests use the same cores.
    lines = [f"FROM ./{weights.name}", f'TEMPLATE """{go_template(jinja)}"""', "PARAMETER num_thread 1"]
    recipe = weights.with_suffix(".Modelfile")
    recipe.write_text("\n".join(lines), "utf-8")
    return recipe


def go_template(jinja):
    """Ollama's templates are in Go. The sentences that the model was trained on come from its Jinja one."""

    def sentence(name):
        return ast.literal_eval(re.search(rf"set {name} = ('.*')", jinja)[1])

    def turn(role, text):
        return "<|start_of_role|>" + role + "<|end_of_role|>" + text + "<|end_of_text|>\n"

    def when(condition, text):
        return "{{ if " + condition + " }}" + text + "{{ end }}"

    tools = "{{ range .Tools }}\n{{ json . }}{{ end }}"
    tools = sentence("tools_system_message_prefix") + tools + sentence("tools_system_message_suffix")
    system = (
        "{{ .System }}"
        + when("and .System .Tools", "\n\n")
        + when(".Tools", tools)
        + when("not (or .System .Tools)", sentence("g4_default_system_message"))
    )
    call = (
        '<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>'
    )
    # Ollama learns how a call begins from the first text under this condition.
    calls = when(".ToolCalls", "{{ range .ToolCalls }}" + call + "{{ end }}")
    turns = {
        "user": turn("user", "{{ .Content }}"),
        "assistant": turn("assistant", "{{ .Content }}" + calls),
        "tool": turn("user", "\n<tool_response>\n{{ .Content }}\n</tool_response>"),
    }
    history = "".join(when(f'eq .Role "{role}"', text) for role, text in turns.items())
    opening = "<|start_of_role|>assistant<|end_of_role|>"
    return turn("system", system) + "{{ range .Messages }}" + history + "{{ end }}" + opening


def bfloat16_tensors(path):
    with path.open("rb") as file:
        index = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        data = np.fromfile(file, np.uint8)
    index.pop("__metadata__", None)
    for name, entry in index.items():
        halves = data[slice(*entry["data_offsets"])].view(np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def llama_tensors(path, head_size):
    """Granite's tensors, under the names and in the layout of a Llama, which GGUF expects."""
    for name, weights in bfloat16_tensors(path):
        layer, _, part = name.partition("shared_mlp.")
        if part.startswith("input_linear"):
            gate, up = np.split(weights, 2)
            yield f"{layer}mlp.gate_proj.weight", gate
            yield f"{layer}mlp.up_proj.weight", up
        elif part:
            yield f"{layer}mlp.down_proj.weight", weights
        elif "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows, where transformers pairs the two halves of a head.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            yield name, halves.swapaxes(1, 2).reshape(weights.shape)
        else:
            yield name, weights


def add_tokenizer(writer, source, config):
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary, kinds = dict(tokenizer["model"]["vocab"]), {}
    for token in tokenizer["added_tokens"]:
        vocabulary[token["content"]] = token["id"]
        # A control token is hidden in a reply, and Ollama must see <tool_call>.
        kinds[token["content"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    tokens, merges = sorted(vocabulary, key=vocabulary.get), tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def convert(source, target):
    config = json.loads((source / "config.json").read_bytes())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, "granite")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    add_tokenizer(writer, source, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, weights in llama_tensors(source / "model.safetensors", head_size):
        name = names.get_name(name, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, eight_bit), raw_dtype=eight_bit)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    print(modelfile())
