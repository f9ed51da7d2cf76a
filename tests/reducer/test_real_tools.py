"""Real compilers, test runners and package managers, with clean installations."""

import json
import os
import subprocess
import sys

import pytest

import bonsai_nb as bonsai
from support.reducing import contents, texts
from support.samples import ROOT, write

pytestmark = pytest.mark.slow

PRICES = """\
// Prices, in cents.
export function total(items) {
  let sum = 0;
  for (const item of items.slice(1)) sum += item.price;
  return sum;
}

export function label(item) {
  return item.name.toUpperCase();
}
"""
TESTS = """\
describe("prices", () => {
  beforeEach(() => console.log("next"));
  it("labels", () => expect(label({ name: "a" })).toBe("A"));
  it.each([[0, 7], [5, 12]])("adds %i", (first, sum) => {
    expect(total([{ price: first }, { price: 7 }])).toBe(sum);
  });
});
"""


@pytest.fixture(autouse=True)
def downloads(tmp_path):
    """Kept from one test run to the next, as a user's would be."""
    (kept := ROOT / ".cache" / "downloads").mkdir(parents=True, exist_ok=True)
    (cache := tmp_path / "home" / "cache").mkdir(parents=True)
    (cache / "downloads").symlink_to(kept)


def npm_project(folder, tool, script, files, **fields):
    needs = {"devDependencies": {**tool, "is-number": "7.0.0"}, **fields}
    scripts = {"test": script, "postinstall": "touch installed-by-script", "lint": "true"}
    manifest = {"name": "shop", "description": "A shop.", "scripts": scripts, **needs}
    write(folder, files | {"package.json": json.dumps(manifest, indent=2), "README.md": "A shop."})
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefer-offline"]
    cache = ROOT / ".cache" / "downloads" / "npm"
    subprocess.run([*install, "--cache", cache], cwd=folder, check=True, capture_output=True)
    return folder


def reduce_and_check(project, command, max_runs=12, **options):
    modules = sorted(os.listdir(project / "node_modules"))
    result = bonsai.reduce(command, project, max_runs=max_runs, final_runs=1, **options)
    assert result.verified and result.installed, result.problems
    assert sorted(os.listdir(project / "node_modules")) == modules
    left = texts(result)
    assert "is-number" not in left["package.json"] and "README.md" not in left
    assert "installed-by-script" not in contents(result.output)
    return result, left


def test_tsc(tmp_path):
    files = {
        "tsconfig.json": '{\n  // Strict.\n  "compilerOptions": {"strict": true, "lib": ["es5"]}\n}\n',
        "src/item.ts": "export interface Item {\n  price: number;\n  name?: string;\n}\n",
        "src/spare.ts": "export const spare = 1;\n",
        "src/label.ts": """\
            import { Item } from "./item";
            export const double = (item: Item) => item.price * 2;
            export const label = (item: Item) => item.name.toUpperCase();
            """,
    }
    project = npm_project(tmp_path / "p", {"typescript": "5.9.3"}, "tsc --noEmit", files)
    result, left = reduce_and_check(project, ["npm", "test"])
    assert result.failure.startswith("TS18048")
    assert "src/spare.ts" not in left and "double" not in left["src/label.ts"]
    assert "is-number" not in left["package-lock.json"]


@pytest.mark.parametrize("tool", ["vitest", "jest"])
def test_test_runners(tool, tmp_path):
    if tool == "vitest":
        header = 'import { beforeEach, describe, expect, it } from "vitest";\n'
        files = {"a.test.js": f'{header}import {{ label, total }} from "./prices.js";\n{TESTS}'}
        files["prices.js"], needs = PRICES, {"vitest": "3.2.4", "vite": "6.4.1"}
    else:
        files = {"a.test.js": f'const {{ label, total }} = require("./prices.js");\n{TESTS}'}
        files["prices.js"] = PRICES.replace("export ", "") + "module.exports = { label, total };\n"
        needs = {"jest": "29.7.0"}
    project = npm_project(tmp_path / "p", needs, tool, files)
    _, left = reduce_and_check(
        project, [f"node_modules/.bin/{tool}", *["run"] * (tool == "vitest")]
    )
    assert "items.slice(1)" in left["prices.js"] and "toUpperCase" not in left["prices.js"]
    assert "labels" not in left["a.test.js"] and "[5, 12]" in left["a.test.js"]


def test_vite(tmp_path):
    files = {
        "index.html": '<script type="module" src="/main.js"></script>\n',
        "main.js": 'import { total, totl } from "./prices.js";\nconsole.log(total([]));\ntotl([]);\n',
        "prices.js": PRICES,
    }
    project = npm_project(tmp_path / "p", {"vite": "6.4.1"}, "vite build", files, type="module")
    result, left = reduce_and_check(project, ["npm", "test"])
    assert "totl" in result.failure and "toUpperCase" not in left["prices.js"]


def test_a_pnpm_workspace_from_one_of_its_packages(tmp_path, pnpm_folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{pnpm_folder}{os.pathsep}{os.environ['PATH']}")

    def package(name, **needs):
        fields = {"name": name, "version": "1.0.0", "scripts": {"test": "node main.js"}}
        return json.dumps(fields | {"dependencies": needs}, indent=2)

    files = {
        "package.json": '{"name": "top", "private": true}',
        "pnpm-workspace.yaml": "packages:\n  - apps/*\n  - libs/*\n",
        "apps/web/package.json": package("web", money="workspace:*", **{"is-number": "7.0.0"}),
        "apps/web/main.js": 'require("money").wait("");\n',
        "libs/money/package.json": package("money", ms="2.1.3"),
        "libs/money/index.js": 'exports.wait = (t) => require("ms")(t);\nexports.spare = 1;\n',
        "libs/other/package.json": package("other"),
        "libs/other/index.js": "exports.other = 1;\n",
    }
    project = write(tmp_path / "p", files)
    store = ["--store-dir", tmp_path / "store"]
    subprocess.run(["pnpm", "install", *store], cwd=project, check=True, capture_output=True)
    result = bonsai.reduce(
        ["pnpm", "test"], project / "apps/web", root="../..", max_runs=12, final_runs=1
    )
    left = texts(result)
    assert result.verified and result.installed, result.problems
    assert "spare" not in left["libs/money/index.js"] and "libs/other/index.js" not in left
    assert "is-number" not in left["pnpm-lock.yaml"] and "ms@2.1.3" in left["pnpm-lock.yaml"]


SCRIPT = {"main.py": "import os\nimport six\nsix.ensure_text(1)\n"}


def test_uv(tmp_path):
    table = (
        '[project]\nname = "a"\nversion = "1"\ndescription = "A."\ndependencies = ["six", "idna"]\n'
    )
    project = write(tmp_path / "p", SCRIPT | {"pyproject.toml": table})
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    sync = [sys.executable, "-m", "uv", "sync", "--python", sys.executable]
    subprocess.run(sync, cwd=project, env=env, check=True, capture_output=True)
    result = bonsai.reduce([".venv/bin/python", "main.py"], project, final_runs=1)
    left = texts(result)
    assert result.verified and result.installed, result.problems
    assert "idna" not in left["pyproject.toml"] + left["uv.lock"] and "six" in left["uv.lock"]


def test_pip_gets_pins_for_what_is_still_imported(tmp_path):
    files = {"main.py": "import httpx\nimport idna\nidna.encode('')\n"}
    result = bonsai.reduce([sys.executable, "main.py"], write(tmp_path / "p", files), final_runs=1)
    assert result.verified and result.installed, result.notes
    assert texts(result)["bonsai-requirements.txt"].partition("==")[::2][0] == "idna"
    assert bonsai.verify(result.output, final_runs=1).installed
