import functools
import http.server
import subprocess
import threading
import zipfile

import pytest

import bonsai_nb as bonsai
from support.samples import write

OLD = "import warnings\n\n\ndef area(w, h=None):\n    if h is None:\n{}        h = w\n    return w * h\n"
WARNING = "        warnings.warn('give h', FutureWarning)\n"
NEW = "import warnings\n\n\ndef area(w, h=None):\n    return w * h\n\n\nEXTRA = 1\n"
RELEASES = {
    "1.0": (OLD.format(""), "py3-none-any", ""),
    "1.1": (OLD.format(WARNING), "py3-none-any", ""),
    "1.2": (NEW, "py3-none-any", "data-yanked"),
    "1.3": (NEW, "cp27-cp27m-win32", ""),
    "2.0rc1": (NEW, "py3-none-any", ""),
    "2.0": (NEW, "py3-none-any", ""),
    "2.1": (NEW + "MORE = 2\n", "py3-none-any", ""),
}


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder, links = tmp_path / "index" / "shapes", []
    folder.mkdir(parents=True)
    for version, (code, tag, mark) in RELEASES.items():
        name, info = f"shapes-{version}-{tag}.whl", f"shapes-{version}.dist-info"
        with zipfile.ZipFile(folder / name, "w") as wheel:
            wheel.writestr("shapes.py", code)
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: shapes\nVersion: {version}"
            )
            wheel.writestr(
                f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}"
            )
            wheel.writestr(f"{info}/RECORD", "")
        links.append(f'<a href="{name}" {mark}>{name}</a>')
    (folder / "index.html").write_text("\n".join(links))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


@pytest.mark.slow
def test_the_first_bad_release_its_pin_its_warning_and_its_lines(index):
    code = "import shapes\nprint(shapes.area(3))\n"
    with pytest.raises(bonsai.ConsentError, match="releases of shapes"):
        bonsai.Session(code).bisect("shapes==1.0")
    s = bonsai.Session(code, trust=True)
    found = s.bisect("shapes==1.0.0")
    assert (found.release, found.pin, found.commit) == ("2.0", "shapes==1.1", None)
    assert found.warnings == ["FutureWarning: give h"] and "not tried: 1.2, 1.3" in found.summary
    assert "-        h = w" in found.diff and "EXTRA" not in found.diff
    for ends, message in [
        (["shapes==0.9"], "no release 0.9"),
        (["nothing==1"], "no releases of nothing"),
        (["shapes==2.0"], "is not good"),
        (["shapes==1.0", "1.1"], "passes at the bad end"),
        (["shapes==2.0", "shapes==1.0"], "must be older"),
    ]:
        with pytest.raises(bonsai.InputError, match=message):
            s.bisect(*ends)


@pytest.mark.slow
def test_an_npm_release(tmp_path):
    main = "require('node:assert').strictEqual(require('ms')('-1h'), undefined);\n"
    folder = write(tmp_path / "p", {"main.js": main, "package.json": "{}"})
    subprocess.run(["npm", "install", "--silent", "ms@2.1.3"], cwd=folder, check=True)
    found = bonsai.Session(folder, ["node", "main.js"], trust=True).bisect("ms@2.0.0")
    assert (found.release, found.pin) == ("2.1.0", "ms@2.0.0") and "index.js" in found.diff
