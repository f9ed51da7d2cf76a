"""The processor time of a pandas notebook with 200,000 rows, plain and with each cell's values read."""

import ast
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
CELLS = [
    tomllib.loads((HERE / "cell_errors.toml").read_text("utf-8"))["setup"],
    'orders["revenue"] = orders.quantity * orders.unit_price',
    'joined = orders.merge(customers, on="customer_id")',
    'joined["month"] = pd.to_datetime(joined.order_date).dt.month',
    "large = joined[joined.revenue > 100].dropna()",
    'totals = large.groupby(["region", "month"]).revenue.sum().unstack()',
]


def run(is_observed):
    sys.path.insert(0, str(HERE.parents[1] / "bonsai_nb" / "run" / "probe"))
    from bonsai_probe import values

    os.chdir(tempfile.mkdtemp())
    namespace = {}
    for cell in CELLS:
        before = values.bindings(namespace)
        exec(cell, namespace)
        if is_observed:
            assert all(
                v["digest"] for v in values.assigned(namespace, before, ast.parse(cell)).values()
            )
    print(time.process_time())


def seconds(way):
    return float(subprocess.check_output([sys.executable, __file__, way]))


if __name__ == "__main__":
    if sys.argv[1:]:
        run(sys.argv[1] == "observed")
    else:
        plain, observed = (min(seconds(way) for _ in range(3)) for way in ("plain", "observed"))
        print(f"plain {plain:.2f} s, observed {observed:.2f} s: {observed / plain:.2f} times")
