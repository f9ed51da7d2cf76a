"""Peak memory of JupyterLab, the tour and bonsai-1.7b under Binder's settings.

Run with `pytest -s`. Memory depends on a model's shape and not on its values, so the weights are
zeros in the shape and quantisation of Bonsai-1.7B, and nothing is downloaded.
"""

import contextlib
import shutil
import threading

import gguf
import numpy as np
import psutil
from gguf.vocab import bytes_to_unicode

from support.samples import ROOT

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, WORDS = 28, 2048, 6144, 16, 8, 128, 151_669


def write_stand_in(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "qwen3")
    writer.add_context_length(32768)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_key_length(HEAD)
    writer.add_value_length(HEAD)
    writer.add_layer_norm_rms_eps(1e-6)
    tokens = ["<|im_end|>", *bytes_to_unicode().values(), "in"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(tokens + [f"word{n}" for n in range(len(tokens), WORDS)])
    writer.add_token_merges(["i n"])
    writer.add_eos_token_id(0)

    kind = gguf.GGMLQuantizationType.Q1_0
    shapes = {"token_embd": (WORDS, WIDTH), "output_norm": (WIDTH,)}
    layer = dict.fromkeys(("attn_norm", "ffn_norm"), (WIDTH,))
    layer |= dict.fromkeys(("attn_q_norm", "attn_k_norm"), (HEAD,))
    layer |= dict.fromkeys(("attn_q", "attn_output"), (HEADS * HEAD, WIDTH))
    layer |= dict.fromkeys(("attn_k", "attn_v"), (KV_HEADS * HEAD, WIDTH))
    layer |= dict.fromkeys(("ffn_gate", "ffn_up"), (HIDDEN, WIDTH)) | {"ffn_down": (WIDTH, HIDDEN)}
    shapes |= {f"blk.{n}.{name}": shape for n in range(LAYERS) for name, shape in layer.items()}
    for name, shape in shapes.items():
        if len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
        else:
            data = np.zeros(gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)
            writer.add_tensor(f"{name}.weight", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def weighing(pid):
    """Yields samples, in MB, of the resident memory of a process and its descendants."""
    samples, done = [], threading.Event()

    def sample():
        leader = psutil.Process(pid)
        while not done.wait(0.1):
            with contextlib.suppress(psutil.Error):
                family = [leader, *leader.children(recursive=True)]
                samples.append(sum(member.memory_info().rss for member in family) // 10**6)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def test_the_tour_and_a_local_model_fit_in_two_gigabytes(lab):
    home = lab.jupyter.folder.parent / "home"
    write_stand_in(home / "cache" / "models" / "Bonsai-1.7B-Q1_0.gguf")
    (home / "config.toml").write_text((ROOT / "binder/config.toml").read_text() + "max_tokens = 8")
    shutil.copy(ROOT / "notebooks" / "tour.ipynb", lab.folder / "work.ipynb")
    with weighing(lab.jupyter.process.pid) as samples:
        lab.open()
        lab.run_all()
        lab.widget.settle(4)
        print(f"\nThe tour: {max(samples)} MB")
        lab.widget.button("Model: search, ready").click()
        lab.widget.button("bonsai-1.7b 248 MB").click()
        lab.widget.select(1)
        lab.widget.grow("Fix", 1)
        lab.widget.node(5).wait_for(timeout=900_000)
        print(f"With bonsai-1.7b: {max(samples)} MB")
    assert max(samples) < 2000
