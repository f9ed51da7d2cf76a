import json
import shutil

from playwright.sync_api import expect

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED, ROOT, TESTS, WRONG, eventually, write
from support.server import fence

MEDIAN = """
def median(values):
    ordered = sorted(values)
    half = len(ordered) // 2
    return (ordered[half] + ordered[%s]) / 2
"""
SESSION = f"import bonsai_nb as bonsai\ns = bonsai.Session({BUGGY!r}, {CHECK!r}, model='openai:scripted')\ns"


def test_the_tour_survives_a_restart(lab):
    shutil.copy(ROOT / "notebooks" / "tour.ipynb", lab.folder / "work.ipynb")
    lab.open()
    lab.run_all()
    widget = lab.widget
    widget.settle(4)
    assert widget.verdicts() == {1: "FAIL", 2: "PASS", 3: "FAIL", 4: "PASS"}
    expect(widget.tab("Reasoning")).to_contain_text("The built-in search, with no model")
    widget.tab("Diff")
    lab.shoot("tour")

    lab.model.reset(
        fence(MEDIAN % "~half", "Mirror the index."), fence(MEDIAN % "half"), "I cannot."
    )
    widget.button("Model: search, ready").click()
    widget.button("openai:scripted").click()
    widget.select(1)
    widget.grow("Fix", 3)
    widget.settle(7)
    assert sorted(list(widget.verdicts().values())[4:]) == ["FAIL", "INVALID", "PASS"]

    widget.select(3, button="right")
    expect(lab.page.locator(".lm-Menu")).to_have_count(0)
    lab.shoot("menu")
    widget.root.get_by_role("menuitem", name="Trim").click()
    widget.settle(6)
    widget.notice.get_by_role("button", name="Undo").click()
    widget.settle(7)
    widget.select(4, button="right")
    widget.root.get_by_role("menuitem", name="Trim").click()
    widget.settle(6)
    before = widget.verdicts()
    lab.theme("Dark")
    lab.shoot("tour-dark")

    lab.restart()
    expect(lab.page.locator(".bonsai[data-live]")).to_have_count(0)
    lab.run_all()
    lab.widget.settle(6)
    assert lab.widget.verdicts() == before
    assert len(lab.model.requests) == 3


def test_clicks_survive_a_reload_a_killed_kernel_and_copying_only_the_notebook(lab):
    lab.model.reset(fence(FIXED), fence(WRONG))
    widget = lab.start(SESSION, "s.fix(n=1)")
    widget.settle(2)
    lab.save()
    lab.reload()
    widget.select(1)
    widget.grow("Fix", 1)
    widget.settle(3)

    def has_picture_of_three():
        return "3 nodes" in json.dumps(lab.save()["cells"][0]["outputs"])

    eventually(has_picture_of_three)
    copy = lab.save()
    widget.grow("Fix", 1)  # and this one is never saved
    widget.settle(4)
    for kernel in lab.jupyter.kernels():
        kernel.kill()
    lab.page.get_by_role("button", name="Ok", exact=True).click()
    lab.idle()
    lab.run_all()
    lab.widget.settle(4)

    (lab.folder / "elsewhere").mkdir()
    copy["metadata"].pop("widgets", None)
    (lab.folder / "elsewhere" / "copy.ipynb").write_text(json.dumps(copy))
    assert len(bonsai.load(lab.folder / "elsewhere" / "copy.ipynb").nodes) == 3
    lab.open("elsewhere/copy.ipynb")
    expect(lab.page.get_by_alt_text("The tree of")).to_be_visible()
    expect(lab.page.get_by_text("Run this cell to go on with it.")).to_be_visible()
    lab.shoot("no-kernel")
    lab.command("notebook:clear-all-cell-outputs")
    lab.save("elsewhere/copy.ipynb")
    lab.run_all()
    lab.widget.settle(3)
    expect(lab.page.get_by_alt_text("The tree of")).to_be_hidden()
    assert lab.widget.verdicts() == {1: "FAIL", 2: "PASS", 3: "FAIL"}
    assert len(lab.model.requests) == 3


def test_paste_edit_and_check_from_the_widget(lab):
    widget = lab.start("import bonsai_nb as bonsai\nbonsai.Session()")
    widget.button("Plant").click()
    expect(widget.notice).to_contain_text("There is no code")
    widget.type("Code", ">>> def add(a, b):\r\n...     return a - b\r\n")
    widget.type("Check", "add(5, 3) == 8")
    widget.button("Plant").click()
    expect(widget.notice).to_contain_text("compares without asserting")
    lab.shoot("paste")
    widget.type("Check", "assert add(2, 2) == 4")
    widget.button("Plant").click()
    widget.settle(1)
    expect(widget.tab("Result")).to_contain_text("left is 0, right is 4")
    lab.shoot("result")

    widget.button("Edit").click()
    widget.type("Code", WRONG)
    lab.page.keyboard.press("Control+Enter")
    expect(widget.title).to_contain_text("#2PASS")
    widget.button("Check").click()
    widget.type("Check", CHECK)
    widget.button("Judge every node").click()
    expect(widget.title).to_contain_text("#2FAIL")

    widget.button("Edit").click()
    widget.type("Code", FIXED)
    widget.button("Run as a new child").click()
    expect(widget.title).to_contain_text("#3PASS")
    expect(widget.tab("Diff").locator(".b-removed")).to_have_text("-    return a * b")
    widget.button("Against root").click()
    expect(widget.panel.locator(".b-removed")).to_have_text("-    return a - b")

    lab.restart()
    lab.run_all()
    lab.widget.settle(3)
    assert lab.widget.verdicts() == {1: "FAIL", 2: "FAIL", 3: "PASS"}


def test_cancel_keeps_finished_branches_and_text_stays_text(lab):
    attack = "<img src=x onerror=\"document.title='hacked'\"><b id=injected>"
    code = FIXED.replace("return", f"print({attack!r})\n    return")
    lab.model.reset(fence(code, attack), lab.model.silence)
    widget = lab.start(SESSION)
    widget.root.get_by_label("Hint").fill("mind the {sign}")
    widget.grow("Fix", 3)
    expect(widget.node(2)).to_have_attribute("data-verdict", "PASS")
    expect(widget.find(".b-progress")).to_contain_text("reading the prompt")
    lab.shoot("progress")
    widget.button("Cancel").click()
    widget.settle(2)
    expect(widget.notice).to_contain_text("Finished branches are kept")
    assert all("mind the {sign}" in prompt for prompt in lab.model.prompts)
    for tab in ("Code", "Diff", "Reasoning", "Result"):
        expect(widget.tab(tab)).to_contain_text("<b id=injected>")
    expect(lab.page.locator("#injected")).to_have_count(0)


def test_cancel_stops_a_running_cell_too(lab):
    lab.model.reset(fence(FIXED), lab.model.silence)
    lab.create(SESSION, "s.fix(n=2)")
    lab.open()
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    widget = lab.widget
    expect(widget.title).to_contain_text("#2PASS")
    expect(widget.panel).to_contain_text("return a + b")  # though the kernel is busy
    widget.button("Cancel").click()
    lab.idle()
    widget.settle(2)


def test_apply_undo_and_test_edits_in_a_project(lab):
    project = write(lab.folder / "project", {"calc.py": BUGGY, "test_calc.py": TESTS})
    skip = TESTS.replace("== 8", "== 2")
    lab.model.reset(f"test_calc.py\n```\n{skip}```", f"calc.py\n```\n{FIXED}```")
    opening = "bonsai.Session(Path('project'), ['python', '-m', 'pytest'], model='openai:scripted')"
    widget = lab.start(f"from pathlib import Path\nimport bonsai_nb as bonsai\n{opening}")
    widget.grow("Fix", 1)
    widget.settle(2)
    widget.select(2)
    expect(widget.title).to_contain_text("FAIL")
    expect(widget.tab("Result")).to_contain_text("With its own edits to the tests")
    lab.shoot("test-edits")
    widget.button("Accept its test edits").click()
    expect(widget.title).to_contain_text("PASS")
    widget.button("Undo").click()
    expect(widget.title).to_contain_text("FAIL")
    widget.button("Waive this test").click()
    expect(widget.title).to_contain_text("UNCHECKED")
    widget.button("Undo").click()

    widget.select(1)
    widget.grow("Fix", 1)
    widget.settle(3)
    widget.select(3)
    widget.button("Apply").click()
    expect(widget.notice).to_contain_text("wrote calc.py")
    assert (project / "calc.py").read_text() == FIXED
    widget.button("Undo").click()
    expect(widget.notice).to_contain_text("Undid applying node 3")
    assert (project / "calc.py").read_text() == BUGGY
    (project / "calc.py").write_text("mine\n")
    widget.button("Redo").click()
    expect(widget.notice).to_contain_text("Nothing was changed: calc.py changed")
    assert (project / "calc.py").read_text() == "mine\n"


def test_calls_magics_and_clicks_use_the_same_server(lab):
    lab.model.reset(fence(FIXED))
    magic = f"%%bonsai fix -n 1 --model openai:scripted\n{BUGGY}"
    widget = lab.start(SESSION, "s.fix(n=1)", magic)
    widget.grow("Fix", 1)
    eventually(lambda: len(lab.model.requests) == 3)


def test_a_record_of_version_1_in_a_notebook_is_added_to(lab):
    rows = (ROOT / "tests/session/record-v1.jsonl").read_text().splitlines()[1:]
    old = {"version": 1, "sessions": {"old": list(map(json.loads, rows))}}
    lab.create(SESSION)
    notebook = json.loads((lab.folder / "work.ipynb").read_text())
    notebook["metadata"]["bonsai_nb"] = old
    (lab.folder / "work.ipynb").write_text(json.dumps(notebook))
    lab.open()
    lab.run_all()
    lab.widget.settle(1)
    lab.save()
    saved = json.loads((lab.folder / "work.ipynb").read_text())["metadata"]["bonsai_nb"]
    assert saved["version"] == 2 and len(saved["sessions"]) == 2
    assert saved["sessions"]["old"] == old["sessions"]["old"]
