"""Which size of Bonsai suits which work and which machine."""

from typing import Any

import psutil

from bonsai_nb.core.config import Settings
from bonsai_nb.models.embedded import CONTEXT
from bonsai_nb.models.weights import BONSAI

# The work that each suits, and the KiB that one token takes in its cache.
_SIZES = {
    "bonsai-1.7b": ("quick edits, explain, commit", 112),
    "bonsai-4b": ("everyday fixes and small tasks", 144),
    "bonsai-8b": ("the agent on several files; the best at tool calls", 144),
}
_RUNTIME_MB = 600  # llama.cpp's buffers, and the prompts that it keeps
_MLX = """\
On Apple silicon, prism-ml/Bonsai-8B-mlx-1bit runs in MLX's own server. Install mlx-lm as that
model's page says (1-bit weights may need Prism ML's build of MLX), then:
  mlx_lm.server --model prism-ml/Bonsai-8B-mlx-1bit --port 8080
  export BONSAI_BASE_URL=http://127.0.0.1:8080/v1 BONSAI_MODEL=openai:prism-ml/Bonsai-8B-mlx-1bit"""


def sizes(settings: Settings) -> list[dict[str, Any]]:
    """Memory is an estimate: the weights, a full context's cache, and the runtime."""
    free, found = psutil.virtual_memory().available / 1e6, []
    for name, (suits, kibibytes) in _SIZES.items():
        cache = (settings.context or CONTEXT) * kibibytes * 1024 / 1e6
        needed = round(BONSAI[name].megabytes + cache + _RUNTIME_MB)
        found.append({"name": name, "suits": suits, "memory_mb": needed, "fits": needed < free})
    return found


def guide(settings: Settings) -> str:
    rows = [
        f"  {size['name']:14} about {size['memory_mb'] / 1000:.1f} GB  {size['suits']}"
        + ("" if size["fits"] else " (more than is free here)")
        for size in sizes(settings)
    ]
    heading = (
        f"Which size, and its memory with a context of {settings.context or CONTEXT:,} tokens:"
    )
    return "\n".join([heading, *rows, "", _MLX])
