import json
import re
import threading

import pytest
from playwright.sync_api import expect

from support.samples import BUGGY, CHECK, FIXED, WRONG, contents, eventually, write
from support.server import fence

LONGER = "def add(a, b):\n    if not b:\n        return a\n    return sum([a, b])\n"
TREE = f"""\
import bonsai_nb as bonsai
s = bonsai.Session({BUGGY!r}, {CHECK!r}, name="sums", model="openai:scripted")
for code in {[FIXED, WRONG, LONGER]!r}:
    s.root.edit(code)
s"""


def click_cell(lab, column, columns, row, rows):
    area = lab.widget.find(".b-plot .nsewdrag")
    box = area.bounding_box()
    area.click(
        position={
            "x": box["width"] * (column + 0.5) / columns,
            "y": box["height"] * (row + 0.5) / rows,
        },
        force=True,
    )


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_activities_similarity_and_heatmaps(lab, theme):
    widget = lab.start(TREE)
    lab.theme(theme)
    widget.select(1)
    expect(widget.button("Refactor")).to_be_disabled()
    widget.select(2)
    guarded = "def add(a, b):\n    if a is None:\n        raise TypeError('a')\n    return a + b"
    replies = {
        "Tests": "def test_one():\n    assert add(1, 1) == 2",
        "Refactor": WRONG + "# tidy",
        "Exceptions": guarded,
    }
    for count, (activity, reply) in enumerate(replies.items(), 5):
        lab.model.reset(fence(reply, "Why it is so. " * count**2))
        widget.grow(activity, 1)
        widget.settle(count)
    assert list(widget.verdicts().values())[4:] == ["PASS", "FAIL", "PASS"]
    fills = widget.find(".b-body").evaluate_all(
        "all => all.map((body) => getComputedStyle(body).fill)"
    )
    assert len(set(fills)) == 5

    widget.select(5)
    expect(widget.tab("Code")).to_contain_text("from snippet import add")
    expect(widget.tab("Result")).to_contain_text("1 of 1 statements")
    widget.select(7)
    expect(widget.tab("Metrics")).to_contain_text("add4 +22 +1")
    expect(widget.tab("Log")).to_contain_text("Node 7 grew on 2: exceptions by openai:scripted")
    expect(widget.find(".b-ring")).to_have_count(4)
    expect(widget.find(".b-scale")).to_contain_text("text like #7")
    widget.tab("Similarity").get_by_role("button", name="Behaviour").click()
    expect(widget.panel.locator(".b-bar").first).to_have_text(re.compile(r"#4PASS1\.0"))

    widget.button("Heatmap").click()
    expect(widget.find('.b-plot[data-kind="tests"]')).to_be_visible()
    widget.root.scroll_into_view_if_needed()
    lab.shoot(f"workbench-{theme}")
    click_cell(lab, 2, 7, 0, 3)
    expect(widget.title).to_contain_text("#3FAIL")
    expect(widget.find(".b-focused")).to_contain_text("left is 15, right is 8")
    for kind in ("behaviour", "text"):
        widget.button(f"Leaves by {kind}").click()
        expect(widget.find(f'.b-plot[data-kind="{kind}"]')).to_be_visible()
    labels = widget.find(".xtick").all_text_contents()
    click_cell(lab, labels.index("#4"), 5, labels.index("#3"), 5)
    expect(widget.panel).to_contain_text("From #4 to #3")
    expect(widget.panel.locator(".b-added")).to_have_text("+    return a * b")
    lab.shoot(f"heatmap-{theme}")
    widget.select(7)
    outline = "(plot) => plot.layout.shapes[0]?.x0 + 0.5"
    eventually(lambda: widget.find(".b-plot").evaluate(outline) == labels.index("#7"))

    lab.page.locator('.lm-TabBar-tab[data-id="bonsai-sidebar"]').click()
    lab.sidebar.button("Heatmap").click()
    expect(lab.sidebar.find('.b-plot[data-kind="tests"]')).to_be_visible()
    lab.shoot(f"sidebar-heatmap-{theme}")


def test_the_keyboard_does_everything_and_nothing_leaks(lab):
    lab.model.reset(fence(FIXED))
    widget = lab.start(TREE)
    press, cells = lab.page.keyboard.press, lab.sources()
    widget.find(".b-canvas").focus()
    for key, selected in [
        ("p", 1),
        ("ArrowUp", 2),
        ("ArrowRight", 3),
        ("d", 3),
        ("d", 3),
        ("a", 3),  # opens the agent's panel, and moves into its box
        ("Escape", 3),
        ("a", 3),
        ("x", 1),
    ]:
        press(key)
        expect(widget.title.locator("b")).to_have_text(f"#{selected}")
    widget.settle(3)
    press("u")
    widget.settle(4)
    assert lab.sources() == cells

    widget.root.get_by_label("Branches", exact=True).fill("1")
    press("Escape")
    press("f")
    widget.settle(5)
    press(".")
    widget.settle(6)
    expect(widget.node(6)).to_contain_text("same as 2")
    press("?")
    lab.shoot("palette")
    lab.page.keyboard.type("pin last")
    press("Enter")
    expect(widget.button("Fix ×1")).to_be_visible()
    press("1")
    widget.settle(7)
    widget.button("Unpin Fix ×1").click()
    expect(widget.button("Fix ×1")).to_have_count(0)

    def width(pane):
        return widget.find(f'[data-pane="{pane}"]').bounding_box()["width"]

    before = width("tree")
    splitter = widget.root.get_by_role("separator", name="Resize the tree")
    splitter.press("ArrowRight")
    assert width("tree") > before
    splitter.drag_to(widget.button("Zoom out"))
    assert width("tree") < before
    widget.button("Focus on the tree").click()
    expect(widget.panel).to_be_hidden()

    def view():
        return widget.find(".b-canvas > g").get_attribute("transform")

    widget.button("Fit the tree").click()
    fitted = view()
    widget.button("Zoom in").click()
    zoomed = view()
    widget.find(".b-minimap").click(position={"x": 8, "y": 20})
    assert len({fitted, zoomed, view()}) == 3
    widget.button("Fit the tree").click()
    assert view() == fitted
    widget.button("Focus on the tree").click()
    widget.root.get_by_role("tab", name="Code").press("ArrowRight")
    expect(widget.root.get_by_role("tab", selected=True)).to_be_focused()


def test_the_sidebar_follows_notebooks_reloads_and_restarts(lab):
    panel = lab.page.locator("#bonsai-sidebar")
    widget = lab.start(TREE, f"other = bonsai.Session({WRONG!r}, name='other')")
    lab.command("bonsai-nb:show")
    expect(panel.get_by_label("Session").locator("option")).to_have_text(["sums", "other"])
    panel.get_by_label("Session").select_option("sums")
    lab.sidebar.settle(4)
    lab.sidebar.select(3)
    expect(widget.title).to_contain_text("#3")
    lab.shoot("sidebar")
    lab.sidebar.button("Trim").click()
    widget.settle(3)

    lab.create("1", name="second.ipynb")
    lab.command("docmanager:open", path=f"{lab.folder.name}/second.ipynb")
    expect(panel).to_contain_text("No sessions yet")
    lab.command("docmanager:open", path=f"{lab.folder.name}/work.ipynb")
    lab.sidebar.settle(3)

    lab.save()
    lab.reload()
    lab.command("bonsai-nb:show")
    expect(panel.get_by_label("Session").locator("option", has_text="not running")).to_have_count(0)
    panel.get_by_label("Session").select_option("sums")
    lab.sidebar.settle(3)
    lab.restart()
    expect(panel).to_contain_text("sums (not running)")
    expect(lab.sidebar.root).to_have_count(0)
    lab.run_all()
    lab.sidebar.settle(3)


def test_fix_this_cell_then_insert_and_replace(lab):
    failing = "%time last = values[len(values)]\nassert last == 2"
    fixed = failing.replace("(values)", "(values) - 1")
    lab.create("values = [3, 1, 2]", failing)
    lab.open()
    lab.run_all()
    cell = lab.page.locator(".jp-Cell").nth(1)
    cell.locator(".cm-content").click()
    cell.locator('[data-command="bonsai-nb:fix-cell"]').click()
    widget = lab.widget
    expect(widget.title).to_contain_text("#2PASS")
    lab.shoot("fix-cell")

    widget.button("Insert as cell").click()
    eventually(lambda: lab.sources()[3:] == [fixed])
    widget.button("Replace cells").click()
    eventually(lambda: lab.sources()[1] == fixed)
    cell.locator(".cm-content").click()
    lab.page.keyboard.press("Control+z")
    eventually(lambda: lab.sources()[1] == failing)

    cell.locator('[data-command="bonsai-nb:replace-cell"]').click()
    eventually(lambda: lab.sources()[1] == fixed)
    lab.command("apputils:activate-command-palette")
    lab.page.keyboard.type("Insert as cell")
    lab.page.locator('.lm-CommandPalette-item[data-command="bonsai-nb:insert-cell"]').click()
    eventually(lambda: lab.sources()[2] == fixed)


def test_a_cell_that_does_not_raise_opens_for_a_check(lab):
    lab.create(BUGGY)
    lab.open()
    lab.command("bonsai-nb:fix-cell")
    widget = lab.widget
    expect(widget.button("Add a check")).to_be_visible()
    lab.model.reset(fence("def test_sum(): assert add(5, 3) == 8"), fence(FIXED))
    widget.find(".b-model").click()
    widget.button("openai:scripted").click()
    widget.root.get_by_label("Model writes tests").check()
    widget.grow("Fix", 1)
    widget.settle(2)
    widget.select(2)
    expect(widget.find(".b-reason")).to_contain_text("that openai:scripted wrote")
    widget.button("Check: by a model").click()
    widget.button("Judge every node").click()
    expect(widget.title).to_contain_text("#2PASS")

    widget.button("More").click()
    widget.root.get_by_role("menuitem", name="Start from new code").click()
    widget.type("Code", WRONG)
    widget.button("Plant").click()
    widget.settle(1)
    expect(widget.root).to_contain_text("2 earlier nodes")


def test_the_model_menu(lab):
    write(lab.folder, {"AGENTS.md": "Prefer sums."})
    usual = f"bonsai.models.catalog.USUAL_SERVERS = {{'Ollama': {lab.model.url!r}}}"
    widget = lab.start(TREE, usual)
    widget.button("Model: openai:scripted, not tried").click()
    widget.button("Look for local servers").click()
    expect(widget.button("ollama:scripted")).to_be_visible()
    expect(widget.button("Download bonsai-4b")).to_be_visible()
    lab.model.reset(lambda request: request.answer(401, {"error": "no key"}), "OK", fence(FIXED))
    widget.button("Test").click()
    expect(widget.button("Model: openai:scripted, failing")).to_be_visible()
    widget.button("Reconnect").click()
    expect(widget.button("Model: openai:scripted, ready")).to_be_visible()
    widget.button("Load AGENTS.md").click()
    expect(widget.button("Reload AGENTS.md")).to_be_visible()
    lab.shoot("models")
    widget.button("Close").click()
    write(lab.folder, {"AGENTS.md": "Prefer products."})
    widget.button("AGENTS.md").click()
    expect(widget.notice).to_contain_text("Loaded")
    widget.grow("Fix", 1)
    widget.settle(5)
    assert "Prefer products." in lab.model.prompts[-1]

    widget.find(".b-model").click()
    widget.root.get_by_label("Model name").fill("bonsai-4b")
    lab.page.keyboard.press("Enter")
    expect(widget.find(".b-model")).to_contain_text("bonsai-4b")
    widget.grow("Fix", 1)
    expect(widget.notice).to_contain_text("572 MB")
    widget.notice.get_by_role("button", name="Download").click()
    expect(widget.notice).to_contain_text(f"Could not download {lab.model.address}")


def test_a_late_list_of_models_does_not_replace_a_newer_one(lab, monkeypatch):
    usual = f"bonsai.models.catalog.USUAL_SERVERS = {{'Ollama': {lab.model.url!r}}}"
    widget = lab.start(TREE, usual)
    is_asked, may_answer = threading.Event(), threading.Event()

    def list_models(request):
        if not is_asked.is_set():
            is_asked.set()
            may_answer.wait(90)
        request.answer(200, {"data": [{"id": "scripted"}]})

    monkeypatch.setitem(lab.model.routes, "/v1/models", list_models)
    widget.find(".b-model").click()
    eventually(is_asked.is_set)
    widget.button("Look for local servers").click()
    expect(widget.button("ollama:scripted")).to_be_visible()
    may_answer.set()
    expect(widget.find(".b-progress")).to_be_hidden()
    widget.button("Test").click()
    expect(widget.button("Model: openai:scripted, ready")).to_be_visible()
    assert widget.button("ollama:scripted").is_visible()


def test_a_button_that_is_redrawn_while_held_down_is_clicked(lab):
    widget = lab.start(TREE)
    widget.select(3)
    held = widget.button("Trim").element_handle()
    held.hover()
    lab.page.mouse.down()
    lab.in_kernel(f"s.root.edit({FIXED + '# again'!r}).trim()")
    held.wait_for_element_state("hidden")
    lab.page.mouse.up()
    expect(widget.node(3)).to_have_count(0)


def test_the_menu_adds_a_server_and_remembers_the_choice(lab):
    widget = lab.start(TREE)
    name = lab.model.address.removeprefix("http://").replace(":", "-")
    widget.find(".b-model").click()
    widget.root.get_by_label("Server address").fill(lab.model.address)
    widget.root.get_by_label("Server key").fill("typed-into-the-menu")
    widget.button("Add server").click()
    widget.root.get_by_label("for new sessions too").check()
    expect(widget.button(f"{name}:scripted")).to_be_visible()
    lab.shoot("add-server")
    widget.button(f"{name}:scripted").click()
    expect(widget.find(".b-model")).to_contain_text(name)
    lab.model.reset(fence(FIXED))
    widget.grow("Fix", 1)
    widget.settle(5)
    assert lab.model.headers[-1]["Authorization"] == "Bearer typed-into-the-menu"
    lab.save()
    saved = lab.folder.parent.parent / "home" / "models.json"
    assert json.loads(saved.read_text())["model"] == f"{name}:scripted"
    saved.unlink()
    assert not any(b"into-the-menu" in data for data in contents(lab.folder).values())


def test_export_and_import_by_button(lab):
    widget = lab.start(TREE)
    for label, name in (("Export as JSON", "sums.json"), ("Export as a notebook", "sums.ipynb")):
        widget.button("More").click()
        with lab.page.expect_download() as download:
            widget.root.get_by_role("menuitem", name=label).click()
        assert download.value.suggested_filename == name
        download.value.save_as(lab.folder / name)
    export = json.loads((lab.folder / "sums.json").read_text())
    del export["bonsai_nb"]
    write(lab.folder, {"theirs.json": json.dumps(export), "bad.json": "{"})

    for name, said in (("bad.json", "bad.json is not valid JSON"), ("theirs.json", "Imported")):
        widget.button("More").click()
        with lab.page.expect_file_chooser() as chooser:
            widget.root.get_by_role("menuitem", name="Import a file").click()
        chooser.value.set_files(lab.folder / name)
        expect(widget.notice).to_contain_text(said)
    expect(
        lab.page.locator(
            '.jp-Notebook .bonsai[data-session^="loaded-"] .b-node[data-verdict="UNCHECKED"]'
        )
    ).to_have_count(4)

    cells = lab.sources()
    widget.button("More").click()
    with lab.page.expect_file_chooser() as chooser:
        widget.root.get_by_role("menuitem", name="Import a file").click()
    widget.button("Dismiss").click()
    chooser.value.set_files(lab.folder / "theirs.json")
    expect(widget.notice).to_contain_text("Imported")
    assert lab.sources() == cells

    lab.open("sums.ipynb")
    lab.run_all()
    lab.widget.settle(4)
    lab.command("bonsai-nb:show")
    expect(lab.page.locator("#bonsai-sidebar option")).to_have_count(1)
    assert lab.widget.verdicts() == {1: "FAIL", 2: "PASS", 3: "FAIL", 4: "PASS"}


def test_the_widget_works_in_notebook_7(lab):
    lab.model.reset(fence(FIXED))
    lab.create(TREE)
    lab.open(app="notebooks")
    lab.run_all()
    lab.widget.grow("Fix", 1)
    lab.widget.settle(5)
    assert [
        event["kind"] for event in lab.save()["metadata"]["bonsai_nb"]["sessions"]["sums"]
    ].count("grown") == 4


def test_ten_displays_store_the_front_end_once_and_plotly_never(lab):
    widget = lab.start(TREE, *["s"] * 9)
    widget.button("Heatmap").click()
    expect(widget.find(".b-plot[data-kind]")).to_be_visible()
    lab.command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
    saved = eventually(lambda: "widgets" in (notebook := lab.save())["metadata"] and notebook)
    lab.command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
    assert 400_000 < len(json.dumps(saved)) < 1_000_000
