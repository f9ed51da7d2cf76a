"""An index file that re-exports a hundred modules costs a few runs, however it is written."""

import subprocess

import pytest

from support.reducing import reduced, texts

BABEL = """\
var _m{n} = require("./m{n}.js");
Object.keys(_m{n}).forEach(function (key) {{
  if (key === "default") return;
  Object.defineProperty(exports, key, {{ enumerable: true, get: function () {{ return _m{n}[key]; }} }});
}});
"""
GETTER = """\
Object.defineProperty(exports, "f{n}", {{ enumerable: true, get: function () {{ return _m{n}.default.f{n}; }} }});
var _m{n} = wrap(require("./m{n}.js"));
"""
COMMON = ("js", "exports.f{n} = (x) => x.size;\n", "require('./index.js').f57();\n")
STYLES = {
    "export *": (
        "export * from './m{n}.mjs';\n",
        (
            "mjs",
            "export const f{n} = (x) => x.size;\n",
            "import { f57 } from './index.mjs';\nf57();\n",
        ),
    ),
    "compiled export *": (BABEL, COMMON),
    "getters": (GETTER, COMMON),
    "import *": (
        "from m{n} import *\n",
        ("py", "def f{n}(x):\n    return x.size\n", "import index\nindex.f57(None)\n"),
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_hundred_modules(style):
    line, (suffix, module, main) = STYLES[style]
    index = "".join(line.format(n=n) for n in range(100))
    index += "function wrap(m) { return { default: m }; }\n" if style == "getters" else ""
    files = {f"m{n}.{suffix}": module.format(n=n) for n in range(100)}
    files |= {f"index.{suffix}": index, f"main.{suffix}": main}
    result = reduced(
        files, ["python3" if suffix == "py" else "node", f"main.{suffix}"], max_runs=30
    )
    assert sorted(result.files) == [f"{name}.{suffix}" for name in ("index", "m57", "main")]


def test_default_exports_and_a_helper_that_every_module_calls():
    cases = "".join(f"  if (n === {n}) {{\n    return f;\n  }}\n" for n in range(40))
    module = 'exports.default = require("./wrap.js")({n}, (x) => x.size);\n'
    index = "".join(f'var _m{n} = require("./m{n}.js");\n' for n in range(40))
    index += f"module.exports = {{ {', '.join(f'f{n}: _m{n}.default' for n in range(40))} }};\n"
    files = {f"m{n}.js": module.format(n=n) for n in range(40)}
    files["wrap.js"] = f"module.exports = function (n, f) {{\n{cases}}};\n"
    files |= {"index.js": index, "main.js": "require('./index.js').f7();\n"}
    result = reduced(files, ["node", "main.js"], max_runs=25)
    assert sorted(result.files) == ["index.js", "m7.js", "main.js", "wrap.js"]


def test_modules_as_babel_writes_them():
    wrap = "function wrap(m) { return { default: m }; }\n"
    module = f"{wrap}var util = wrap(require('./util.js'));\nmodule.exports = (x) => x.size + util.default;\n"
    index = wrap + "".join(f'var _m{n} = wrap(require("./m{n}.js"));\n' for n in range(40))
    index += f"var all = {{ {', '.join(f'f{n}: _m{n}.default' for n in range(40))} }};\n"
    index += "var _default = exports.default = all;\nmodule.exports = exports.default;\n"
    files = {f"m{n}.js": module for n in range(40)} | {"util.js": "module.exports = 1;\n"}
    files |= {"index.js": index, "main.js": "require('./index.js').f7();\n"}
    result = reduced(files, ["node", "main.js"], max_runs=25)
    assert [path for path in result.files if path.startswith("m")] == ["m7.js", "main.js"]


def test_each_module_has_its_own_exports():
    module = "exports.default = (x) => x.size;\nmodule.exports = exports.default;\n"
    files = {f"m{n}.js": module for n in range(6)}
    files["other.js"] = "exports.One = exports.Two = void 0;\nexports.One = exports.Two = 1;\n"
    index = "".join(f'exports.f{n} = require("./m{n}.js");\n' for n in range(6))
    files["index.js"] = index + 'exports.other = require("./other.js");\n'
    files["main.js"] = "require('./index.js').f3();\n"
    assert set(texts(reduced(files, ["node", "main.js"]))) == {"main.js", "index.js", "m3.js"}


@pytest.mark.parametrize("frames", [10, 1])
def test_modules_that_only_share_a_property_name_with_the_failing_code(frames):
    module = (
        "function Box() {{ this.size = {n}; }}\nconst box = new Box();\nexport default () => box;\n"
    )
    files = {f"m{n}.mjs": module.format(n=n) for n in range(30)}
    files["all.mjs"] = "".join(f"import m{n} from './m{n}.mjs';\n" for n in range(30))
    files["all.mjs"] += f"export default [{', '.join(f'm{n}' for n in range(30))}];\n"
    files["last.mjs"] = "export default (set) => [...set][set.size].trim();\n"
    files["index.mjs"] = "".join(
        f"export {{ default as f{n} }} from './m{n}.mjs';\n" for n in range(30)
    )
    files["index.mjs"] += "export { default as last } from './last.mjs';\n"
    files["index.mjs"] += "export { default } from './all.mjs';\n"
    files["main.mjs"] = "import { last } from './index.mjs';\nlast(new Set(['a']));\n"
    result = reduced(files, ["node", f"--stack-trace-limit={frames}", "main.mjs"], max_runs=20)
    assert sorted(result.files) == ["index.mjs", "last.mjs", "main.mjs"]


CORE = """\
class Settings:
    limit = 0
START = 0
BONUS = {}
steps = []
def register(step):
    steps.append(step)
def run():
    values = [1]
    for step in steps:
        step.apply(values)
    values[0] += sum(kind.extra for kind in Settings.__subclasses__())
    return values[0] + Settings.limit + START + BONUS.get("gold", 0)
"""
STEP = "class Step:\n    def apply(self, values):\n        values[0] += 0\n"
PLUGINS = {
    "it stores to the core": "from core import Settings\nSettings.limit = 0\n",
    "it stores to its module": "import core\ncore.START = 0\n",
    "it fills its table": "from core import BONUS\nBONUS['gold'] = 0\n",
    "its function does": "import core\ndef set_up(to):\n    to.limit = 0\nset_up(core.Settings)\n",
    "under another name": "import core\nsettings = core.Settings\nsettings.limit = 0\n",
    "after a star": "from core import *\nSettings.limit = 0\n",
    "with no argument": "import core\ndef install():\n    core.Settings.limit = 0\ninstall()\n",
    "as a subclass": "from core import Settings\nclass Gold(Settings):\n    extra = 0\n",
    "the failing call runs it": f"from core import register\n{STEP}register(Step())\n",
}


@pytest.mark.parametrize("way", PLUGINS)
def test_a_module_whose_bug_is_to_do_nothing_stays_among_many(way):
    files = {f"m{n}.py": f"size = {n}\n" for n in range(30)}
    files["index.py"] = "".join(f"import m{n}\n" for n in range(30)) + "import plugin\n"
    files |= {"core.py": CORE, "plugin.py": PLUGINS[way]}
    files["main.py"] = "import core, index\nassert core.run() == 2\n"
    result = reduced(files, ["python3", "main.py"])
    plugin = result.output / "plugin.py"
    plugin.write_text(plugin.read_text().replace("= 0", "= 1"))
    assert subprocess.run(["python3", "main.py"], cwd=result.output).returncode == 0


@pytest.mark.parametrize(
    "plugin",
    [
        "const { Cart } = require('./core.js');\nCart.prototype.bonus = 0;\n",
        "require('./core.js').use((cart) => {\n  cart.bonus = 0;\n});\n",
    ],
)
def test_the_line_that_loads_such_a_module_stays_too(plugin):
    core = "class Cart {}\nconst cart = new Cart();\n"
    core += "module.exports = { Cart, use: (f) => f(cart), run: () => 1 + (cart.bonus || 0) };\n"
    main = "const core = require('./core.js');\nrequire('./plugin.js');\n"
    main += "require('assert').strictEqual(core.run(), 2);\n"
    result = reduced({"core.js": core, "plugin.js": plugin, "main.js": main}, ["node", "main.js"])
    (result.output / "plugin.js").write_text(texts(result)["plugin.js"].replace("= 0", "= 1"))
    assert subprocess.run(["node", "main.js"], cwd=result.output).returncode == 0


def test_an_export_that_is_read_through_a_namespace_stays():
    files = {f"m{n}.mjs": f"export const bonus{n} = 0;\n" for n in range(25)}
    files["index.mjs"] = "".join(f"export * from './m{n}.mjs';\n" for n in range(25))
    files["main.mjs"] = "import assert from 'assert';\nimport * as all from './index.mjs';\n"
    files["main.mjs"] += "assert.strictEqual(all.bonus7 ?? 0, 1);\n"
    assert sorted(reduced(files, ["node", "main.mjs"]).files) == ["index.mjs", "m7.mjs", "main.mjs"]
