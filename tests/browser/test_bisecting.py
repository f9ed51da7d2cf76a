from playwright.sync_api import expect

from support.histories import BAD, GOOD, commit


def test_a_failing_cell_is_bisected_and_its_versions_show_as_a_line(lab):
    good = commit(lab.folder, {"calc.py": GOOD}, "Start")
    commit(lab.folder, {"calc.py": "def (:"}, "Half done")
    commit(lab.folder, {"calc.py": f"# Sums.\n{GOOD}"}, "Explain")
    commit(lab.folder, {"calc.py": f"# Sums.\n{BAD}"}, "Skip <b>the</b> header")
    failing = "from calc import total\n1 / total([5])"
    lab.create("%load_ext bonsai_nb", failing, f"%bonsai bisect --good {good}")
    lab.open()
    for _ in range(3):
        lab.command("notebook:run-cell-and-select-next")
        lab.idle()
    lab.widget.settle(2)
    line = lab.widget.root.locator(".b-bisection")
    expect(line.locator("summary")).to_contain_text("Skip <b>the</b> header, by 1 hunk.")
    expect(line.locator("li").first).to_have_attribute("data-state", "good")
    line.locator("summary").click()
    expect(line.locator("pre")).to_contain_text("+    for x in xs[1:]:")
    lab.shoot("bisection")
