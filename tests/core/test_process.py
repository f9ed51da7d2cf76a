import sys

from bonsai_nb.core import process
from bonsai_nb.core.job import Job

INTERRUPTED = """
import os
os.write(1, b"http://127.0.0.1:80")
os.write(2, b"1 model loaded\\n")
os.write(1, b"\\n")
"""


def test_a_log_in_the_middle_of_a_line_is_no_part_of_the_answer():
    answer = process.ask([sys.executable, "-c", INTERRUPTED], 60)
    assert answer == ("finished", 0, "http://127.0.0.1:80", "1 model loaded")


def test_output_that_is_to_be_shown_keeps_the_order_of_both_streams():
    done = process.run([sys.executable, "-c", INTERRUPTED], 60, Job())
    assert done.output == "http://127.0.0.1:801 model loaded\n\n"


def test_an_answer_needs_no_line_end():
    assert process.ask([sys.executable, "-c", "print('a\\nb', end='')"], 60).text == "a\nb"


def test_a_long_answer_is_whole_and_a_long_complaint_is_cut():
    script = "import sys\nfor n in range(50_000): print(n); print('warning', n, file=sys.stderr)"
    answer = process.ask([sys.executable, "-c", script], 60)
    assert answer.text.split("\n") == [str(n) for n in range(50_000)]
    assert answer.complaint.endswith("warning 49999") and len(answer.complaint) < 20_000
