"""An index file that re-exports a hundred modules costs a few runs, however it is written."""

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
