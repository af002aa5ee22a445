"""The indexes in a line, and what is left of it."""

import pytest

from cudaenv.environments import index_lines

URL = "https://example.org/whl/cu110"


@pytest.mark.parametrize(
    ("line", "rest"),
    [
        (f"-f {URL}", []),
        (f"-f {URL} --pre", ["--pre"]),
        (f"--pre -f {URL}", ["--pre"]),
        (f"--extra-index-url '{URL}' --no-binary a --pre", ["--no-binary a", "--pre"]),
        (f"torch --find-links={URL} --no-deps", ["torch", "--no-deps"]),
        (f"-i {URL} --trusted-host example.org", ["--trusted-host example.org"]),
    ],
)
def test_an_index_is_found_beside_other_options(line, rest):
    assert [index.url for index in index_lines.indexes_in([line])] == [URL]
    assert index_lines.without_indexes([line]) == rest
