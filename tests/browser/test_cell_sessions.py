"""A session belongs to its cell."""

from playwright.sync_api import expect

from support.samples import eventually
from support.server import fence

PRICES = "prices = {'apple': 3, 'pear': 4}"
A, B = "cost = prices['appel']", "count = len(prices.vaules())"
TREE = "import bonsai_nb\n%bonsai fix"


def offer(lab, index):
    return lab.cell(index).locator(".bonsai-offer button")


def test_two_clicks_mend_a_cell_and_its_tree_outlives_run_all(lab):
    lab.create(PRICES, f"{A}\ncost")
    lab.open()
    lab.run_all()
    expect(lab.page.locator(".bonsai-offer")).to_have_count(1)
    lab.shoot("raised")
    offer(lab, 1).dblclick()
    lab.widget.settle(2)
    lab.shoot("two-clicks")
    lab.widget.button("Replace and run").click()
    expect(lab.cell(1).locator(".jp-OutputArea-output")).to_have_text("3")
    expect(lab.page.locator(".bonsai-offer")).to_have_count(0)
    assert lab.sources() == [PRICES, "cost = prices['apple']\ncost", TREE]
    lab.shoot("mended")

    lab.restart()
    lab.run_all()
    lab.widget.settle(2)
    expect(lab.widget.panel.locator(".b-added")).to_have_text("+cost = prices['apple']")
    expect(lab.widget.button("Fix")).to_be_disabled()


def test_each_cell_gets_its_own_fix(lab):
    lab.create(PRICES, A, B)
    lab.open()
    for index in range(3):
        lab.run(index)
    offer(lab, 1).click()
    lab.widget_in(2).settle(2)
    lab.cell(3)
    lab.page.evaluate(  # the second does not wait for the first
        "() => { for (const name of ['fix-cell', 'replace-cell']) "
        "jupyterapp.commands.execute(`bonsai-nb:${name}`) }"
    )
    eventually(lambda: lab.sources()[3] == "count = len(prices.values())", 90)

    lab.command("bonsai-nb:show")
    sessions = lab.page.locator("#bonsai-sidebar").get_by_label("Session")
    expect(sessions.locator("option")).to_have_text([A, B])
    lab.widget_in(2).select(2)
    lab.cell(1)
    expect(sessions.locator("option:checked")).to_have_text(A)
    lab.command("bonsai-nb:replace-cell")
    assert lab.sources()[1] == "cost = prices['apple']"
    lab.cell(0)
    assert not lab.page.evaluate("jupyterapp.commands.isVisible('bonsai-nb:replace-cell')")
    lab.command("bonsai-nb:replace-cell")
    assert lab.sources()[0] == PRICES
    lab.restart()
    expect(sessions.locator("option")).to_have_text([f"{A} (not running)", f"{B} (not running)"])


def test_a_second_click_asks_nothing_again_and_no_fix_replaces_nothing(lab):
    lab.model.reset(fence("cost = prices['banana'] + 1"))
    chosen = "import os\nos.environ['BONSAI_MODEL'] = 'openai:scripted'"
    cells = [f"{chosen}\n{PRICES}", "cost = prices['banana']"]
    lab.create(*cells)
    lab.open()
    lab.run_all()
    for _ in range(2):
        lab.cell(1)
        lab.command("bonsai-nb:fix-cell")
    expect(lab.cell(2)).to_contain_text("from the record")
    assert len(lab.model.requests) == 4
    lab.cell(1)
    lab.command("bonsai-nb:replace-cell")
    expect(lab.widget.notice).to_contain_text("There is no fix yet")
    assert lab.sources() == [*cells, TREE]


def test_a_fix_goes_to_the_cell_that_was_clicked_wherever_that_is_moved(lab):
    fixed = "cost = prices['apple']"
    lab.create(PRICES, A, A, B)
    lab.open()
    for index in range(4):
        lab.run(index)
    lab.page.evaluate(  # both reach the kernel before either's tree does
        "() => { const buttons = document.querySelectorAll('.bonsai-offer button'); "
        "buttons[0].click(); buttons[2].click() }"
    )
    widget = lab.widget_in(2)
    widget.settle(2)
    lab.widget_in(5).settle(2)
    expect(widget.panel.locator(".b-added")).to_have_text(f"+{fixed}")
    widget.button("Replace cells").click()
    eventually(lambda: lab.sources() == [PRICES, fixed, TREE, A, B, TREE])

    lab.cell(1)
    lab.command("notebook:move-cell-up")
    widget.button("Put back").click()
    eventually(lambda: lab.sources() == [A, PRICES, TREE, A, B, TREE])
    lab.cell(0)
    lab.command("bonsai-nb:replace-cell")
    assert lab.sources()[0] == fixed

    lab.command("notebook:delete-cell")
    widget = lab.widget_in(1)
    widget.button("Replace cells").click()
    expect(widget.notice).to_contain_text("nothing was replaced")
    assert lab.sources() == [PRICES, TREE, A, B, TREE]
