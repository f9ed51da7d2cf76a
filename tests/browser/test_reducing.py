import nbformat
from playwright.sync_api import expect

from support.samples import BUGGY, CHECK, write

FILES = {
    "p/main.py": "from rates import rate\nprint('$1 <b id=injected>')\nrate('<b id=injected>')\n",
    "p/rates.py": "def rate(name):\n    return {}[name]\n\n\ndef spare():\n    return 1\n",
    "p/README.md": "Rates.\n",
}


def test_the_form_the_magic_and_the_tree(lab):
    write(lab.folder, FILES)
    lab.start("import bonsai_nb as bonsai\nbonsai.reduce(cwd='p')")
    form = lab.page.locator(".bonsai-form").first
    start = form.get_by_role("button", name="Reduce", exact=True)
    form.get_by_label("Command").fill("python3 rates.py")
    start.click()
    expect(form.get_by_role("alert")).to_contain_text("The command passes")
    form.get_by_label("Command").fill("python3 main.py")
    start.click()
    expect(form.get_by_role("status")).to_contain_text("Verified")
    expect(form.locator(".scatterlayer .point").nth(1)).to_be_visible()
    form.locator("select[size]").select_option("rates.py")
    expect(form.get_by_label("File", exact=True)).to_have_text(
        "def rate(name):\n    return {}[name]"
    )
    lab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    form.get_by_role("button", name="Copy snippet").click()
    expect(form.get_by_role("button", name="Copied")).to_be_visible()
    assert lab.page.evaluate("navigator.clipboard.readText()").startswith("```python\n")
    form.get_by_text("Kept, and why").click()
    expect(form.get_by_role("row", name="rates.py, line 1")).to_contain_text("passes through it")
    expect(lab.page.locator("#injected")).to_have_count(0)
    lab.shoot("reduce-form")

    code = f"import os\n\n\ndef spare():\n    return os.sep * 2\n\n\n{BUGGY}"
    cells = [
        f"import bonsai_nb as bonsai\ns = bonsai.Session({code!r}, {CHECK!r})\ns",
        "pad = 0\nrates = {}",
        "print(pad)\nrates['b']",
    ]
    lab.create(*cells, "%bonsai reduce --no-install --final-runs 1 -o small", name="two.ipynb")
    lab.open("two.ipynb")
    lab.run_all()
    lab.widget.button("Reduce").click()
    expect(lab.widget.title).to_contain_text("REPRODUCED")
    expect(lab.widget.tab("Code")).to_contain_text("a - b")
    expect(lab.widget.panel).not_to_contain_text("spare")
    expect(lab.widget.button("Insert as cell")).to_be_hidden()
    lab.widget.grow("Fix", 1)
    expect(lab.widget.find('.b-node[data-verdict="PASS"]')).to_have_count(1)
    lab.shoot("reduce-tree")
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 3")
    lab.command("notebook:run-cell")
    expect(lab.page.locator(".bonsai-form:visible").get_by_role("status")).to_contain_text(
        "Verified"
    )
    small = nbformat.read(lab.folder / "small" / "failing.ipynb", 4)
    assert [cell.source for cell in small.cells] == ["rates = {}\nrates['b']"]
