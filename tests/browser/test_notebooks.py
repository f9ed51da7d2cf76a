from playwright.sync_api import expect

from support.notebooks import code, save
from support.samples import eventually, write
from support.server import fence


def test_one_button_replaces_cells_and_a_module_and_puts_them_back(lab):
    module = write(lab.folder, {"helpers.py": "def half(x):\n    return x / 3\n"}) / "helpers.py"
    cells = [
        "from helpers import half\ntries = []",
        "def middle(a, b):\n    return half(a - b)",
        "tries.append(1)\nassert middle(2, 4) == 3",
    ]
    lab.create(*cells)
    lab.open()
    lab.run_all()
    lab.in_kernel("__import__('os').environ.update(BONSAI_MODEL='openai:scripted')")
    mended = cells[1].replace("a - b", "a + b")
    reply = f"helpers.py\n{fence('def half(x): return x / 2')}\ncell-middle.py\n{fence(mended)}"
    lab.model.reset(*[reply] * 4)
    cell = lab.page.locator(".jp-Cell").nth(2)
    cell.locator(".cm-content").click()
    cell.locator('[data-command="bonsai-nb:fix-cell"]').click()
    widget = lab.widget
    widget.settle(5)
    expect(widget.title).to_contain_text("PASS")
    lab.shoot("cell-fixed")

    widget.button("Replace cells").click()
    expect(widget.notice).to_contain_text(
        "Replaced cell 2, helpers.py. Now run [1], then [2], then [3]."
    )
    assert lab.sources()[:3] == [cells[0], mended, cells[2]] and "/ 2" in module.read_text()
    lab.shoot("cell-replaced")
    widget.select(5, button="right")  # Put back must not undo this in place of the module
    widget.root.get_by_role("menuitem", name="Trim").click()
    widget.settle(4)
    widget.button("Put back").click()
    eventually(lambda: lab.sources()[:3] == cells)
    assert "/ 3" in module.read_text()
    assert lab.in_kernel("tries") == "[1]"


def test_fix_this_notebook(lab):
    cells = [code("sizes = [3, 4]"), code("print 'largest', max(sizes)", printed="largest 4\n")]
    save(lab.folder / "my notes.ipynb", *cells, code("sum(xrange(sizes[0]))", "3"))
    lab.open("my notes.ipynb")
    lab.page.locator('.jp-NotebookPanel-toolbar [data-command="bonsai-nb:fix-notebook"]').click()
    widget = lab.widget
    expect(widget.title).to_contain_text("PASS")
    lab.shoot("notebook-fixed")
    lab.cell(1)
    lab.command("notebook:insert-cell-above")  # which shifts the cells' places
    widget.button("Replace cells").click()
    eventually(
        lambda: lab.sources()[3:5] == ["print('largest', max(sizes))", "sum(range(sizes[0]))"]
    )


def test_an_error_with_no_fix_is_explained_and_its_prompt_shown(lab):
    lab.create("prices = {'apple': 3, 'pear': 4}", "cost = prices['banana']")
    lab.open()
    lab.run_all()
    cell = lab.page.locator(".jp-Cell").nth(1)
    cell.locator(".cm-content").click()
    cell.locator('[data-command="bonsai-nb:fix-cell"]').click()
    lab.page.get_by_role("tab", name="Result").click()
    lab.page.get_by_text("What a model is sent for a fix").click()
    expect(lab.page.get_by_text("prices: dict, length 2")).to_be_visible()
