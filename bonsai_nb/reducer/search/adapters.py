"""Files that a tool finds by convention, so that no import shows them. They are tried last."""

import re
from collections.abc import Sequence

from bonsai_nb.core.snapshot import Files
from bonsai_nb.reducer.plugins import Components

# For each tool: the word that starts it, and its files.
_BUILT_IN = {
    "TypeScript": ("tsc|vue-tsc|tsx|ts-node|ts-jest", r"[tj]sconfig[\w.-]*\.json"),
    "Vitest": ("vitest", r"vite(st)?\.(config|workspace|setup)\.\w+"),
    "Jest": ("jest", r"(jest|babel)\.(config|setup)\.\w+|\.babelrc(\.\w+)?"),
    "Vite": ("vite", r"vite\.config\.\w+|index\.html"),
    "Next.js": (
        "next",
        r"next\.config\.\w+|next-env\.d\.ts|app/layout\.\w+|pages/_(app|document)\.\w+",
    ),
}


def hints(argv: Sequence[str], files: Files, from_plugins: Components) -> dict[str, list[str]]:
    """The adapters that apply, each with the files that its tool is likely to need."""
    manifests = [file.data for path, file in files.items() if path.endswith("package.json")]
    scripts = b" ".join(
        part for data in manifests for part in re.findall(rb'"scripts"\s*:\s*\{[^}]*', data)
    )
    evidence = " ".join([*argv, scripts.decode(errors="replace")])
    found = {
        tool: [path for path in files if re.search(rf"(^|/)({names})$", path)]
        for tool, (words, names) in _BUILT_IN.items()
        if re.search(rf"(?<![\w.-])({words})(?![\w-])", evidence)
    }
    for name, adapter in from_plugins.items():
        if paths := [path for path in adapter(list(argv), list(files)) or () if path in files]:
            found[name] = paths
    return found
