import pytest
from playwright.sync_api import expect

from support.github import REPRODUCTION, GitHub, commit
from support.samples import BUGGY, edits, write
from support.server import fence


@pytest.fixture
def github():
    github = GitHub()
    yield github
    github.close()


def test_from_a_url_to_four_candidates(lab, github):
    files = {
        "calc.py": BUGGY,
        "test_calc.py": "from calc import add\ndef test_zero(): assert add(0, 0) == 0\n",
    }
    url = commit(write(lab.folder / "tea" / "calc", files)).as_uri()
    fixes = [
        edits(("calc.py", "a - b", new)) for new in ("a + b", "a * b", "a + b or 1", "sum([a, b])")
    ]
    lab.model.reset(fence(REPRODUCTION), *fixes)
    lab.start(
        f"import os, bonsai_nb as bonsai\nos.environ['GITHUB_API_URL'] = {github.address!r}\n"
        "bonsai.repo(setup=[], env='PYTEST_DISABLE_PLUGIN_AUTOLOAD')"
    )
    form = lab.page.locator(".bonsai-form")

    def click(name):
        form.get_by_role("button", name=name, exact=True).first.click()

    click("Collect issues")
    expect(form.get_by_role("alert")).to_contain_text("Give the repository's URL")
    form.get_by_label("Repository").fill(url)
    form.get_by_label("Model", exact=True).fill("openai:scripted")
    click("Collect issues")
    expect(form.locator("option")).to_have_count(2)
    form.get_by_label("Issue", exact=True).select_option(index=1)
    click("Locate")
    steps = form.get_by_role("table", name="Steps")
    expect(steps).to_contain_text("<b id=injected>$1 or $2")

    form.get_by_label("Issue", exact=True).select_option(index=0)
    click("Locate")
    expect(steps).to_contain_text("add gives the wrong sum")
    click("Reproduce")
    expect(form).to_contain_text("Do you trust it?")
    assert not lab.model.requests
    lab.shoot("repo-trust")
    click("Trust and run")
    expect(steps).to_contain_text(".bonsai-reports")
    expect(form.get_by_role("button", name="Cancel").first).to_be_disabled()
    click("Fix")
    expect(steps).to_contain_text("2 of 4 pass")
    expect(steps).to_contain_text("REPRODUCED")
    expect(
        form.get_by_role("table", name="Candidates").locator("summary", has_text="Clone")
    ).to_have_count(4)
    lab.widget.settle(6)
    steps.evaluate("(table) => table.scrollIntoView()")
    lab.shoot("repo-form")
    assert "calc-issue-1" in lab.save()["metadata"]["bonsai_nb"]["sessions"]
