import re

from playwright.sync_api import expect

from support.samples import eventually

WIDE = """\
import bonsai_nb as bonsai

code = "def cost(n):\\n    return n\\n"
s = bonsai.Session(code, "assert cost(2) == 4\\nassert cost(0) == 0", name="wide")
bodies = ["n * 2", "n + n", "2 * n", "n * n", "n ** 2", *(f"n + {k}" for k in range(2, 9))]
head = "--- a/snippet.py\\n+++ b/snippet.py\\n@@ -1,2 +1,2 @@\\n def cost(n):\\n-    return n\\n"
diffs = [f"{head}+    return {body}\\n" for body in bodies]
s.patch(*diffs)
s
"""
FRAME = """\
code = '''
import matplotlib.pyplot as plt
import pandas as pd
df = pd.DataFrame({"day": ["2024-01-05"] * 9 + ["oops"] + ["2024-02-01"] * 990, "sold": range(1000)})
df["day"] = pd.to_datetime(df["day"])
df.plot(x="day", y="sold", figsize=(4, 2.5))
'''
t = bonsai.Session(code, name="frame")
t.root.edit(code.replace('df["day"] =', 'df = df[:9].copy()\\ndf["day"] ='))
t.root.edit(code.replace('["day"])', '["day"], errors="coerce")'))
t.compare()
"""


def test_a_wide_tree_folds_and_a_question_is_answered(lab):
    widget = lab.start(WIDE)
    question = widget.find(".b-asking")
    expect(widget.find(".b-count")).to_have_text(["×3", "×2", "×6"])
    expect(widget.find(".b-label[data-standing]")).to_have_text("★ best")
    expect(question).to_contain_text(re.compile(r"What should cost\(\d\) give\?"))

    widget.button("Heatmap").click()
    widget.button("Branch by input").click()
    expect(widget.find('.b-plot[data-kind="inputs"]')).to_be_visible()
    widget.root.scroll_into_view_if_needed()
    lab.shoot("question-Light")
    widget.button("Close the question").click()
    expect(question).to_be_hidden()
    widget.find(".b-plot .nsewdrag").click(force=True)
    expect(question).to_be_visible()

    widget.tab("Values")
    lab.theme("Dark")
    lab.shoot("question-Dark")
    question.get_by_label("The right value").fill("four")
    question.get_by_role("button", name="Answer").click()
    expect(widget.notice).to_contain_text("Text needs its quotes")
    squares = question.locator(".b-option", has_text="#5")
    squares.get_by_role("button").first.click()
    eventually(
        lambda: [id for id, name in widget.verdicts().items() if name == "PASS"][:1] == [5], 90
    )
    widget.button("Undo").click()
    expect(widget.node(2)).to_have_attribute("data-verdict", "PASS")

    widget.node(8).locator(".b-body").dblclick(force=True)
    expect(widget.find(".b-count")).to_have_count(2)
    lab.shoot("unfolded-Dark")


def test_frames_are_tables_and_plots_are_pictures(lab):
    lab.create("import bonsai_nb as bonsai", FRAME)
    lab.open()
    lab.run_all()
    table = lab.page.locator(".jp-RenderedHTML > table").last
    expect(table).to_contain_text("991 of 1,000 rows lost")
    expect(table.locator("img")).to_have_count(2)
    table.scroll_into_view_if_needed()
    lab.shoot("values")
