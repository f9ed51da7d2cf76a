"""A secret reaches no prompt, record or export, and fixes apply all the same. All are made up."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import bonsai_nb as bonsai
from support.agent import DONE, call
from support.samples import PYTEST, write
from support.server import fence

PASSWORD = "Hq7xw2Lm9z"
KEY = "sk-ant-" + "Rk4Qz7Lm2Xv9" * 3
CODE = f'''\
URL = "postgres://app:{PASSWORD}@db/shop"


def add(a, b):
    return {{"api_key": "{KEY}", "sum": a - b}}
'''
FIXED = CODE.replace("a - b", "a + b")
CHECK = "assert add(5, 3)['sum'] == 8, (add(5, 3), URL.split(':')[2])"
COMMAND = ["--", "python", "-c", f"from calc import *\n{CHECK}"]


def code_in(request):
    return re.search(r"```python\n(.*?)```", request.body["messages"][1]["content"], re.S)[1]


def mend(request):
    return fence(code_in(request).replace("a - b", "a + b"))


def leaks(server, *places, marks=(PASSWORD, KEY[8:20])):
    files = [path for place in places for path in [Path(place), *Path(place).rglob("*")]]
    texts = {str(path): path.read_text("latin-1") for path in files if path.is_file()}
    texts["the prompts"] = json.dumps(server.requests)
    return [(name, mark) for name, text in texts.items() for mark in marks if mark in text]


def cli(project, *words):
    argv = [sys.executable, "-m", "bonsai_nb", *words]
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_pasted_code_is_fixed_replayed_and_shared_without_its_secrets(server, monkeypatch):
    server.reset(mend)
    check = f"{CHECK}\npassword = 'in-the-check-7'"
    session = bonsai.Session(CODE, check, name="work")
    (node,) = session.fix(n=1, hint=f"I log in with {PASSWORD}")
    assert (node.verdict, node.code) == ("PASS", FIXED)
    edited = node.edit(f"{FIXED}token = 'typed7in9later'\nprint(token)\n")
    session.export("work.json")
    session.export("work.ipynb")
    assert not leaks(server, ".", marks=[PASSWORD, KEY[8:20], "in-the-check", "typed7in"])

    monkeypatch.setenv("BONSAI_HOME", str(Path("../another machine").resolve()))
    again = bonsai.Session(CODE, check, name="work")
    assert again.fix(n=1, hint=f"I log in with {PASSWORD}")[0].code == FIXED
    assert again[node.id].edit(edited.code).code == edited.code
    assert len(server.requests) == 1 and len(again.nodes) == 3

    loaded = bonsai.load("work.json")
    assert [n.verdict for n in loaded] == ["FAIL", "PASS", "PASS"]
    assert "a + b" in loaded.best.code and "[redacted-" in loaded.best.code


@pytest.mark.parametrize(
    "reply",
    [
        mend,
        lambda request: fence(code_in(request).partition("\n\n\n")[2].replace("a - b", "a + b")),
        lambda request: "calc.py\n<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE".format(
            line := code_in(request).splitlines()[-1], line.replace("a - b", "a + b")
        ),
    ],
)
def test_the_value_comes_back_in_every_form_of_reply(server, reply):
    server.reset(reply)
    assert bonsai.Session(CODE, CHECK, filename="calc.py").fix(n=1)[0].code == FIXED


def test_a_reply_that_garbles_a_placeholder_is_invalid(server):
    server.reset(lambda request: re.sub(r"redacted-\w+", "redacted", mend(request)))
    (node,) = bonsai.Session(CODE, CHECK).fix(n=1)
    assert node.verdict == "INVALID" and "over a secret" in node.reason


def test_later_commands_apply_and_undo_even_a_change_that_removes_a_secret(server, tmp_path):
    original = CODE.replace("\n", "\r\n").encode()
    project = write(tmp_path / "project", {"calc.py": original, "pyproject.toml": ""})
    made_up = "\nTEST_PASSWORD = 'the9model7wrote'\n```"
    server.reset(
        lambda r: re.sub(r'"\[redacted-\w+\]"', "None", mend(r)).replace("\n```\n", made_up)
    )
    cli(project, "fix", ".", "-n", "1", *COMMAND)
    assert not leaks(server, tmp_path / "home")
    cli(project, "apply")
    text = (project / "calc.py").read_text()
    assert PASSWORD in text and KEY not in text and "a + b" in text
    cli(project, "undo")
    assert (project / "calc.py").read_bytes() == original

    cli(project, "redo")
    shutil.rmtree(tmp_path / "home" / "data" / "backups")
    with pytest.raises(AssertionError, match="leaves out a secret"):
        cli(project, "undo")
    assert (project / "calc.py").read_text() == text


def test_values_from_every_source_are_kept_out_of_output_and_the_issue(
    server, tmp_path, monkeypatch
):
    marks = ["from9env7url", "from9dot7env", "from9git7ignored", "from9other7file", "from9the7log"]
    monkeypatch.setenv("CACHE_URL", f"redis://:{marks[0]}@cache")
    files = {
        ".env": f"SMTP_PASS={marks[1]}\n",
        ".gitignore": "local.json\n",
        "local.json": json.dumps({"db": {"password": marks[2]}}),
        "settings.py": f"API_TOKEN = '{marks[3]}'\n",
        "app.py": """\
            import json, os, settings
            def run():
                seen = [os.environ["CACHE_URL"][9:21], settings.API_TOKEN]
                raise ValueError([*seen, *json.load(open("local.json"))["db"].values()])
            """,
    }
    issue = f"run() fails\n\nX-Auth-Token: {marks[4]}\nrefused {marks[4]}, then {marks[1]}"
    server.reset(fence("from app import run\n\ndef test_run():\n    run()"))
    repo = bonsai.repo(write(tmp_path / "project", files))
    session = repo.session(issue, "import app\ndef test(): app.run()", name="work")
    session.root.fix(n=1)
    assert "ValueError" in server.prompts[0] and "run() fails" in server.prompts[0]
    assert not leaks(server, ".", marks=marks)


def test_settings_in_a_folder_beside_pasted_code_are_known():
    write(".", {"config/prod.yaml": f"db:\n  password: {PASSWORD}\n"})
    code = "import glob\nprint(open(glob.glob('*/*.yaml')[0]).read().split()[-1])"
    assert bonsai.Session(code).root.result.output == "[redacted]\n"


def test_a_secret_in_a_tests_name_is_hidden_and_the_search_still_fixes_it(server, project):
    test = f"""\
        import pytest
        from calc import add
        PASSWORD = "{PASSWORD}"
        @pytest.mark.parametrize("word", [PASSWORD, "other"])
        def test_add(word):
            assert add(5, 3) == 8
        """
    write(project, {"tests/test_calc.py": test})
    session = bonsai.Session(project, PYTEST, name="work", model="search")
    assert session.fix(n=1)[0].verdict == "PASS" and len(session.root.result.failing) == 2
    assert not leaks(server, ".")


def test_the_agent_edits_around_and_through_placeholders(server, tmp_path):
    def last_line(request):
        return request.body["messages"][3]["content"].splitlines()[-1]

    def edit(request):
        line = last_line(request)
        return call("edit", path="calc.py", old=line, new=line.replace("a - b", "a + b"))

    def copy_by_shell(request):
        return call("shell", command=f"echo '{last_line(request)}' > notes.txt; cat calc.py")

    project = write(tmp_path / "project", {"calc.py": CODE})
    server.reset(
        call("read", path="calc.py"), edit, copy_by_shell, call("grep", pattern="URL"), DONE
    )
    session = bonsai.repo(project).session(tests="none", name="work")
    run = session.agent(f"Fix add. The password is {PASSWORD}.")
    assert run.node.files["calc.py"] == FIXED and KEY in run.node.files["notes.txt"]
    assert not leaks(server, ".")


def test_a_notebooks_outputs_are_in_no_record_and_survive_apply_and_undo(server, tmp_path):
    v4 = nbformat.v4
    outputs = [v4.new_output("stream", text="Ada, 1815, diagnosis\n")]
    cells = [v4.new_code_cell(CODE, outputs=outputs), v4.new_code_cell("1", outputs=outputs)]
    original = v4.writes(v4.new_notebook(cells=cells)) + "\n"
    project = write(tmp_path / "project", {"a.ipynb": original, "pyproject.toml": ""})
    server.reset(call("edit", path="a.ipynb", old="a - b", new="a + b"), DONE)
    cli(project, "run", "Fix add.", "--no-check")
    assert not leaks(server, tmp_path / "home", marks=["diagnosis", PASSWORD, KEY[8:20]])
    cli(project, "apply")
    assert (project / "a.ipynb").read_text() == original.replace("a - b", "a + b")
    cli(project, "undo")
    assert (project / "a.ipynb").read_text() == original


def test_a_notebook_as_the_source_is_fixed_without_its_secrets(server, tmp_path):
    v4 = nbformat.v4
    shown = [v4.new_output("stream", text="8\n")]
    cell = v4.new_code_cell(f"{CODE}\nprint(add(5, 3)['sum'])", outputs=shown, execution_count=1)
    original = v4.writes(v4.new_notebook(cells=[cell])) + "\n"
    project = write(tmp_path / "project", {"a.ipynb": original})
    edit = "<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE"
    server.reset(
        lambda r: edit.format(line := code_in(r).splitlines()[4], line.replace("a - b", "a + b"))
    )
    cli(project, "fix", "a.ipynb", "-n", "1")
    assert not leaks(server, tmp_path / "home")
    cli(project, "apply")
    assert (project / "a.ipynb").read_text() == original.replace("a - b", "a + b")
