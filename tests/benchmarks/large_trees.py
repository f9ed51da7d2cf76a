"""The widget with 1,000 and 10,000 nodes, in a real browser: `pytest -s tests/benchmarks/large_trees.py`."""

import json
import random
import statistics
import time

import pytest
from playwright.sync_api import expect

# From the click to the first frame that shows the new selection's borders.
RECOLOUR = """async (id) => {
  const [store] = globalThis[Symbol.for("bonsai_nb")].stores;
  const done = new AbortController(), start = performance.now();
  await new Promise((resolve) => {
    store.subscribe((change) => change === "similarity" && resolve(), done.signal);
    store.select(id);
  });
  done.abort();
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""
SIZE = 'globalThis[Symbol.for("bonsai_nb")]?.stores.values().next().value?.nodes.size'


def export(count):
    rng = random.Random(1)
    body = "".join(f"    total += values[{i}] * {i}\n" for i in range(60))  # about 2 kB
    nodes = [
        {
            "id": id,
            "parentId": rng.randint(max(1, id // 3), max(1, id // 2)) if id > 1 else None,
            "activity": rng.choice(["fix_with_context", "refactor", "gen_tests", "exceptions"]),
            "code": f"def f(values):\n    total = {id}\n{body.replace(str(id % 60), 'n')}",
            "tokens": {"completion": rng.randint(20, 900)},
        }
        for id in range(1, count + 1)
    ]
    return {"schema": "bonsai.v1", "branches": [{"id": "main", "nodes": nodes}]}


@pytest.mark.parametrize("count", [1000, 10_000])
def test_large_tree(lab, count):
    (lab.folder / "big.json").write_text(json.dumps(export(count)))
    frames = []
    lab.page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
    add = "from bonsai_nb.core import events, snapshot, tree\nmade = events.Provenance('edit')\n"
    add += "s._state.tree.grow(s[5]._branch, tree.Candidate({'snippet.py': snapshot.File(b'x = 1')}, made));"
    lab.create("import bonsai_nb\ns = bonsai_nb.load('big.json')\ns", add)
    lab.open()
    started = time.monotonic()
    lab.command("notebook:run-cell-and-select-next")
    lab.page.wait_for_function(f"{SIZE} === {count}", timeout=300_000)
    expect(lab.widget.find(".b-dots").first).to_be_visible()
    print(f"\n{count:,} nodes: loaded and drawn in {time.monotonic() - started:.1f} s")

    first, *times = (lab.page.evaluate(RECOLOUR, count - i) for i in range(21))
    print(
        f"  first selection {first:,.0f} ms, then median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"
    )
    lab.shoot(f"large-{count}")
    zoom = """async (button) => {
      const start = performance.now();
      button.click();
      await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
      return performance.now() - start;
    }"""
    steps = [lab.widget.button("Zoom in").evaluate(zoom) for _ in range(12)]
    print(f"  a zoom step: median {statistics.median(steps):.0f} ms, worst {max(steps):.0f} ms")
    lab.shoot(f"large-{count}-zoomed")

    frames.clear()
    lab.command("notebook:run-cell")
    lab.page.wait_for_function(f"{SIZE} === {count + 1}")
    lab.page.wait_for_timeout(3000)
    updates = [f for f in frames if isinstance(f, bytes) and b'"type": "update"' in f]
    print(
        f"  adding a node: {sum(map(len, updates)):,} bytes of updates, {sum(map(len, frames)):,} in all"
    )
    assert sum(update.count(b'"duplicateOf"') for update in updates) == 1
