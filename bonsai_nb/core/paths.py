"""What a path suggests by convention, for use before anything has been run."""

import re
from pathlib import PurePosixPath

_TEST_PATH = re.compile(
    r"""(^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata)/ | ^(specs?|fixtures)/
      | (^|/)(test_[^/]*|tests?\.\w+|[^/]*[._-](tests?|spec)\.\w+|[^/]*Tests?\.(java|kt|cs))$
      | (^|/)(expected|golden)(/|[\w-]*\.(txt|json|out|csv)$) | \.(snap|expected|golden)$""",
    re.VERBOSE,
)
_TEST_CONFIGURATION = re.compile(
    r"""conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | noxfile\.py | setup\.cfg | pyproject\.toml
      | (site|user)customize\.py | .*\.pth | \.coveragerc | bonsai\.toml | [Mm]akefile
      | package\.json | \.npmrc | \.mocharc.* | (jest|vitest|vite|babel)\.(config|setup)\..*
      | tsconfig.*\.json | Cargo\.toml | pom\.xml | build\.gradle.*""",
    re.VERBOSE,
)
_ADDED = re.compile(
    r"([^:\s]*/)?(test_bonsai_|bonsai_repro|BonsaiRepro)[^/:]*\.(py|[cm]?[jt]sx?|rs|go|java|kt)(::|$)"
)

FROM_THE_ISSUE = "_issue"  # ends the name of a test that was made of a stranger's example
ONLY_DIFFERS = "test_differs_from_the_report"  # of one that knows only the wrong result


def is_test_configuration(path: str) -> bool:
    return bool(_TEST_CONFIGURATION.fullmatch(PurePosixPath(path).name))


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_test_file(path: str) -> bool:
    """Whether this is code that holds tests, rather than anything else that lies among them."""
    is_code = re.search(r"\.(py|[cm]?[jt]sx?|rs|go|java|kt)$", path)
    return bool(is_code and is_test_path(path) and not is_test_configuration(path))


def is_strangers(name: str) -> bool:
    """Whether a path, or a test's name, belongs to a test that was made of an issue's example."""
    return is_added(name) and FROM_THE_ISSUE in PurePosixPath(name.partition("::")[0]).name


def is_added(name: str) -> bool:
    """Whether a path, or a test's name, belongs to tests that we added."""
    return bool(_ADDED.match(name))
