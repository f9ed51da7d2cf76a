from playwright.sync_api import expect

from support.agent import DONE, FIX, READ, RealBug, call
from support.samples import BUGGY, FIXED, PYTEST, contents, write


def say(widget, text):
    box = widget.root.get_by_role("textbox", name="Message")
    box.fill(text)
    box.press("Enter")


def test_a_real_bug_with_each_step_approved_by_a_click(lab):
    bug = RealBug(lab.folder)
    lab.model.reset(*bug.replies)
    before = contents(bug.folder)
    widget = lab.start(
        "from pathlib import Path\nimport bonsai_nb as bonsai\n"
        f"s = bonsai.repo('jinja').session(Path('issue.md'), {[*PYTEST, *bug.tests]}, model='openai:scripted')\n"
        "s.reproduce(Path('test_overflow.py'))\ns",
        "run = s.agent(interactive=True)",
        "print('the next cell ran')",
    )
    expect(lab.page.locator(".jp-OutputArea", has_text="the next cell ran")).to_have_count(1)
    question = widget.root.get_by_role("group", name="Waiting for approval")
    expect(question).to_contain_text("OverflowError")
    expect(widget.root.get_by_label("Ask first")).to_be_checked()
    widget.settle(2)
    question.scroll_into_view_if_needed()
    lab.shoot("agent-pending")

    widget.button("Approve").click()
    expect(question).to_contain_text("python -c")
    lab.restart()  # the pending step is in the record
    lab.run_all()
    widget.button("Approve").click()
    expect(widget.find(".b-ending")).to_contain_text("too large to convert")
    assert widget.verdicts()[3] == "PASS" and len(lab.model.requests) == 5
    expect(widget.find(".b-ending")).to_contain_text("tokens in")

    widget.button("Step 1: grep def do_int").click()
    widget.root.get_by_text("What was sent").click()
    expect(widget.find('[data-step="1"]')).to_contain_text("Task: Resolve the issue.")
    lab.shoot("agent-done")
    assert contents(bug.folder) == before
    widget.button("Apply #3").click()
    expect(widget.notice).to_contain_text("Applied node 3")
    assert bug.new in (bug.folder / bug.path).read_text()
    widget.button("Undo").click()
    expect(widget.notice).to_contain_text("Undid")
    assert contents(bug.folder) == before


def test_ask_first_holds_for_going_on(lab):
    write(lab.folder / "calc", {"calc.py": BUGGY})
    lab.model.reset(READ, FIX, DONE)
    opening = "bonsai.Session(Path('calc'), model='openai:scripted', max_steps=1)"
    widget = lab.start(
        f"from pathlib import Path\nimport bonsai_nb as bonsai\ns = {opening}\ns", "s.agent('Fix.')"
    )
    expect(widget.find(".b-ending")).to_contain_text("“Go on” allows more")
    widget.root.get_by_label("Ask first").check()
    widget.button("Go on").click()
    expect(widget.root.get_by_role("group", name="Waiting for approval")).to_contain_text("a + b")
    widget.settle(1)


def test_chatting_forking_and_comparing_attempts(lab):
    calc = write(lab.folder / "calc", {"calc.py": BUGGY}) / "calc.py"
    markup = "<img src=x id=injected> It subtracts."
    lab.model.reset(READ, markup, FIX, DONE, "Yes.")
    widget = lab.start("import bonsai_nb\n%bonsai chat -C calc --model openai:scripted")
    endings = widget.find(".b-ending")
    lab.shoot("agent-empty")
    for count, text in enumerate(["What does add do?", "Fix it.", "Is that all?"], 1):
        say(widget, text)
        expect(endings).to_have_count(count)
    expect(endings.first).to_contain_text(markup)
    expect(lab.page.locator("#injected")).to_have_count(0)
    widget.button("Apply #2").click()  # although the last turn changed nothing
    expect(widget.notice).to_contain_text("Applied node 2")
    assert calc.read_text() == FIXED
    lab.shoot("agent-chat")

    lab.model.reset(call("write", path="note.txt", content="a"), DONE)
    widget.button("Step 1: read calc.py").click()
    widget.button("Fork from here").click()
    say(widget, "Write a note.")
    expect(widget.button("Apply #3")).to_be_visible()
    assert "Fix it." not in str(lab.model.requests)

    lab.model.reset(FIX, DONE, call("give_up", reason="No idea."))
    widget.select(1)
    widget.button("New task").click()
    widget.root.get_by_label("Attempts").fill("2")
    say(widget, "Fix add.")
    expect(endings).to_contain_text("No idea.")
    expect(widget.root.get_by_label("Run", exact=True).locator("option")).to_have_count(7)
    widget.settle(4)
    lab.theme("Dark")
    lab.shoot("agent-attempts-dark")
