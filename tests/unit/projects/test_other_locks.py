"""uv.lock, poetry.lock and pylock.toml, as the project gets them."""
# ruff: noqa: E501 (one case a line)

import pytest
from pip._internal.models.index import PyPI

from cudaenv.errors import FormatError
from cudaenv.projects.syntax import lock_markers
from tests.support.projects import commit, cuda_of, plan_of

A, B, COMMIT = "a" * 64, "b" * 64, "c" * 40
POETRY = '[tool.poetry.dependencies]\nsix = "*"\n'
STANDARD = '[project]\ndependencies = ["six"]\n'


def of_poetry(name, version, more=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\npython-versions = "*"\n{more}\n'


def poetry_lock(*packages, version="2.1", end=""):
    return f'{"".join(packages)}[metadata]\nlock-version = "{version}"\n{end}'


def of_pylock(name, version, more="", tags="py3-none-any", day="2024-05-06"):
    url = f"https://example.org/{name}-{version.replace('+', '%2B')}-{tags}.whl"
    wheel = f'{{ url = "{url}", upload-time = {day}T10:00:00Z, hashes.sha256 = "{A}" }}'
    return f'[[packages]]\nname = "{name}"\nversion = "{version}"\nwheels = [{wheel}]\n{more}\n'


def pylock(*packages, top=""):
    return f'lock-version = "1.0"\ncreated-by = "test"\n{top}\n{"".join(packages)}'


def of_uv(name, version, source='registry = "r"', more=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n{more}\n'


@pytest.mark.parametrize(
    ("marker", "rest"),
    [
        ("sys_platform == 'win32'", None),
        ("sys_platform == 'linux' or python_version < '3.9'", ""),
        ("os_name == 'nt' or python_version < '3.9' and extra == 'a'", 'python_version < "3.9"'),
        ("'a' in extras and ('b' in dependency_groups or os_name == 'nt')", ""),
        ("python_version < '3.9' and python_version > '3.9'", None),
        ("(python_version < '3.9' or python_version > '3.9') and python_version != '2.7'", '(python_version < "3.9" or python_version > "3.9") and python_version != "2.7"'),
    ],
)  # fmt: skip
def test_of_a_marker_only_the_python_remains(marker, rest):
    assert lock_markers.on_this_platform(marker) == rest


def test_poetrys_lock_gives_versions_hashes_and_addresses(tmp_path):
    git = f'[package.source]\ntype = "git"\nurl = "git@example.org:a.git"\nreference = "main"\nresolved_reference = "{COMMIT}"\nsubdirectory = "py"'
    lock = poetry_lock(
        of_poetry("Six", "1.12.0", f'files = [{{file = "a", hash = "sha256:{A}"}}, {{file = "b", hash = "md5:00"}}]'),
        of_poetry("torch", "2.0.1+cu118", f'markers = "sys_platform == \'linux\'"\nfiles = [{{file = "a", hash = "sha256:{B}"}}]'),
        of_poetry("torch", "2.0.0", "markers = \"sys_platform == 'darwin'\""),
        of_poetry("idna", "2.10", "markers = \"python_full_version < '3.11.5'\""),
        of_poetry("idna", "3.4", "markers = \"python_full_version >= '3.11.5' and extra == 'a'\""),
        of_poetry("colorama", "0.4", 'groups = ["main", "dev"]\nmarkers = { main = "os_name == \'nt\'" }'),
        of_poetry("pywin32", "1", 'groups = ["main"]\nmarkers = { main = "os_name == \'nt\'" }'),
        of_poetry("a", "1", git),
        of_poetry("b", "1", '[package.source]\ntype = "url"\nurl = "https://example.org/b.zip"'),
        of_poetry("c", "1", '[package.source]\ntype = "directory"\nurl = "lib"'),
    )  # fmt: skip
    files = {"pyproject.toml": POETRY + 'torch = "^2"', "requirements.txt": "rich"}
    plan = plan_of(tmp_path, files | {"poetry.lock": lock})
    assert plan.project.pip.locked_lines == [
        "six==1.12.0",
        "torch==2.0.1+cu118",
        'idna==2.10 ; python_full_version < "3.11.5"',
        'idna==3.4 ; python_full_version >= "3.11.5"',
        "colorama==0.4",
    ]
    assert plan.project.lock.hashes == {("six", "1.12.0"): (A,), ("torch", "2.0.1+cu118"): (B,)}
    assert plan.project.lock.addresses == {
        "a": f"git+ssh://git@example.org/a.git@{COMMIT}#subdirectory=py",
        "b": "https://example.org/b.zip",
    }
    assert cuda_of(plan)[0] == "11.8" and not plan.project.warnings
    moved = plan_of(tmp_path, {"poetry.lock": lock.replace(COMMIT, "d" * 40)})
    assert moved.project.digest != plan.project.digest


@pytest.mark.parametrize(
    "end",
    [
        f'[metadata.files]\nsix = [{{file = "six-1.12.0.tar.gz", hash = "sha256:{A}"}}, {{file = "six-1.12.0.1.tar.gz", hash = "sha256:{B}"}}]',
        f'[metadata.hashes]\nsix = ["{A}"]',
    ],
    ids=["files", "hashes"],
)  # fmt: skip
def test_poetrys_first_format(tmp_path, end):
    git = f'[package.source]\ntype = "git"\nurl = "https://example.org/a"\nreference = "{COMMIT}"'
    windows = of_poetry("colorama", "0.4", "marker = \"sys_platform == 'win32'\"")
    packages = (of_poetry("six", "1.12.0"), of_poetry("a", "1", git), windows)
    files = {"pyproject.toml": POETRY + 'a = { git = "https://example.org/a", tag = "v1" }'}
    files["poetry.lock"] = poetry_lock(*packages, version="1.0", end=end)
    project = plan_of(tmp_path, files).project
    assert project.pip.locked_lines == ["six==1.12.0"]
    assert project.lock.hashes == {("six", "1.12.0"): (A,)}
    assert project.lock.addresses == {"a": f"git+https://example.org/a@{COMMIT}"}


def test_where_poetrys_lock_has_no_markers_the_lines_choose(tmp_path):
    text = POETRY + 'idna = [{ version = "^2", python = "<3.10" }, { version = "^3", python = ">=3.10" }]'  # fmt: skip
    versions = [("idna", "2.10"), ("idna", "3.4"), ("numpy", "1.24.4"), ("numpy", "1.26.0")]
    lock = poetry_lock(*(of_poetry(*each) for each in versions), version="2.0")
    project = plan_of(tmp_path, {"pyproject.toml": text, "poetry.lock": lock}).project
    assert project.pip.locked_lines == [
        'idna==2.10 ; python_version < "3.10"',
        'idna==3.4 ; python_version >= "3.10"',
    ]
    assert "poetry.lock has several versions of numpy, and" in project.warnings[0]


def test_a_lock_with_no_dates_is_dated_by_its_last_new_version(tmp_path):
    def lock(version):
        return {"poetry.lock": poetry_lock(of_poetry("a", "2.0"), of_poetry("six", version))}

    commit(tmp_path, "2020-02-02", {"pyproject.toml": POETRY} | lock("1.0"))
    assert str(plan_of(commit(tmp_path, "2022-03-03", lock("2.0"))).date.day) == "2022-03-03"


@pytest.mark.parametrize(("revision", "is_used"), [("v1", True), ("cccccc", True), ("v2", False)])
def test_a_lock_of_another_revision_is_ignored(tmp_path, revision, is_used):
    git = f'[package.source]\ntype = "git"\nurl = "ssh://git@example.org/a"\nreference = "v1"\nresolved_reference = "{COMMIT}"'
    text = POETRY + f'a = {{ git = "git@example.org:a", rev = "{revision}" }}'
    files = {"pyproject.toml": text, "poetry.lock": poetry_lock(of_poetry("a", "1", git))}
    project = plan_of(tmp_path, files).project
    assert bool(project.lock) == is_used != bool(project.warnings)


def test_uvs_lock_gives_hashes_and_addresses(tmp_path):
    wheels = f'sdist = {{ url = "a", hash = "sha256:{A}" }}\nwheels = [\n    {{ url = "b", hash = "sha256:{B}" }},\n]'
    git = f"https://example.org/a?subdirectory=py%2Fa&branch=main#{COMMIT}"
    lock = "version = 1\n" + "".join([
        of_uv("a", "1", f'git = "{git}"'),
        of_uv("b", "1", 'url = "https://example.org/mac.zip"', "resolution-markers = [\"sys_platform == 'darwin'\"]"),
        of_uv("b", "1", 'url = "https://example.org/b.zip"', "resolution-markers = [\"sys_platform != 'darwin'\"]"),
        of_uv("torch", "2.6.0+cu118", more=wheels),
    ])  # fmt: skip
    project = plan_of(tmp_path, {"pyproject.toml": STANDARD, "uv.lock": lock}).project
    assert project.lock.hashes == {("torch", "2.6.0+cu118"): (A, B)}
    assert project.lock.addresses == {
        "a": f"git+https://example.org/a@{COMMIT}#subdirectory=py/a",
        "b": "https://example.org/b.zip",
    }
    # Stored digests cover these two.
    assert project.pip.locked_lines == ["torch==2.6.0"]
    assert project.pip.locked_sources[0] == f"1 {{'git': '{git}'}}"


def test_of_several_locks_one_counts(tmp_path):
    locks = {
        "poetry.lock": poetry_lock(of_poetry("six", "1")),
        "pylock.py311.toml": pylock(of_pylock("six", "2")),
        "pylock.toml": pylock(of_pylock("six", "3")),
        "uv.lock": "version = 1\n" + of_uv("six", "4"),
    }
    for number, (name, text) in enumerate(locks.items(), 1):
        project = plan_of(tmp_path, {"pyproject.toml": STANDARD, name: text}).project
        assert (project.lock.path.name, project.pip.locked_lines) == (name, [f"six=={number}"])


PYLOCK = pylock(
    of_pylock("six", "1.12.0", f'index = "{PyPI.simple_url}"'),
    of_pylock("torch", "2.1.0+cu118", 'index = "https://example.org/cu118"', day="2024-06-07"),
    of_pylock("idna", "2.10", "marker = \"python_version < '3.10' and os_name == 'posix'\""),
    of_pylock("colorama", "0.4", "marker = \"os_name == 'nt'\""),
    of_pylock("rich", "13", "marker = \"'pretty' in extras\""),
    of_pylock("pytest", "8", "marker = \"'dev' in dependency_groups\""),
    of_pylock("tqdm", "4", "marker = \"'default' in dependency_groups\""),
    f'[[packages]]\nname = "a"\nvcs = {{ type = "git", url = "https://example.org/a", commit-id = "{COMMIT}" }}\n',
    f'[[packages]]\nname = "b"\narchive = {{ url = "https://example.org/b-2.zip", hashes.sha256 = "{B}" }}\n',
    '[[packages]]\nname = "c"\ndirectory = { path = "lib", editable = true }\n',
    top='requires-python = ">=3.9,<3.10"\nextras = ["pretty"]\ndependency-groups = ["dev"]\ndefault-groups = ["default"]',
)  # fmt: skip
LISTED = [
    "six==1.12.0",
    "--extra-index-url https://example.org/cu118",
    "torch==2.1.0+cu118",
    'idna==2.10 ; python_version < "3.10"',
    "tqdm==4",
    f"a @ git+https://example.org/a@{COMMIT}",
    "b @ https://example.org/b-2.zip",
    "-e ./lib",
]


@pytest.mark.parametrize("name", ["pylock.toml", "pylock.gpu.toml"])
def test_a_pylock_alone_is_the_list_of_packages(tmp_path, name):
    plan = plan_of(tmp_path, {name: PYLOCK, "pyproject.toml": "[tool.ruff]"})
    project = plan.project
    assert (project.file, project.lock.path) == (tmp_path / name,) * 2
    assert project.pip.lines == LISTED and project.lock.hashes["b", "2"] == (B,)
    assert project.pip.own_indexes == {"torch": "https://example.org/cu118"}
    assert (str(plan.date.day), str(plan.python.version)) == ("2024-06-07", "3.9")
    assert cuda_of(plan)[0] == "11.8" and project.groups == {"dev"} and not project.warnings
    chosen = plan_of(tmp_path, extras=["pretty", "dev"]).project
    assert chosen.pip.lines == [*LISTED, "rich==13", "pytest==8"]


def test_a_pylock_beside_a_requirements_file_gives_its_versions(tmp_path):
    lines = "six\ntorch\nidna<3; python_version < '3.10'\nidna>=3; python_version >= '3.10'"
    plan = plan_of(tmp_path, {"requirements.txt": lines, "pylock.toml": PYLOCK})
    assert plan.project.pip.lines == lines.split("\n") and not plan.project.other_files
    assert "six==1.12.0" in plan.project.pip.locked_lines and cuda_of(plan)[0] == "11.8"
    assert plan.project.pip.own_indexes == {"torch": "https://example.org/cu118"}
    assert plan_of(tmp_path, file=tmp_path / "pylock.toml").project.pip.lines == LISTED


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"requirements.txt": "six>=1.16"}, "does not match requirements.txt:1"),
        ({"requirements.txt": "six\n-c limits.txt", "limits.txt": "six>=1.16"}, "does not match limits.txt:1"),
        ({"pylock.toml": pylock(of_pylock("six", "1"), top="environments = [\"os_name == 'nt'\"]")}, "for another platform"),
        ({"pylock.toml": pylock(of_pylock("six", "1", tags="cp39-cp39-win_amd64"))}, "no file of six for Linux"),
    ],
)  # fmt: skip
def test_a_pylock_that_does_not_fit_is_ignored_with_a_warning(tmp_path, files, said):
    project = plan_of(tmp_path, {"requirements.txt": "six", "pylock.toml": PYLOCK} | files).project
    assert project.lock is None and not project.pip.locked_lines and said in project.warnings[0]


def test_wheels_for_one_python_choose_that_python(tmp_path):
    lock = pylock(of_pylock("a", "1", tags="cp39-cp39-manylinux2014_x86_64"))
    assert str(plan_of(tmp_path, {"pylock.toml": lock}).python.version) == "3.9"


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("poetry.lock", poetry_lock(version="3.0"), ":2: its lock-version is '3.0'"),
        ("poetry.lock", of_poetry("six", "1"), "no [metadata] table"),
        ("poetry.lock", "", "no [metadata] table"),
        ("poetry.lock", poetry_lock('[[package]]\nname = "a"\n'), ":1: this package has no `version`"),
        ("poetry.lock", poetry_lock(of_poetry("a", "1", "files = 3")), ":3: this package has a value of the wrong type"),
        ("poetry.lock", poetry_lock(of_poetry("a", "1\\n--pre")), "is not a valid package"),
        ("poetry.lock", poetry_lock(of_poetry("a", "1", 'markers = "os_name ="')), "the marker of a is not valid"),
        ("pylock.toml", 'lock-version = "2.0"\n[[package]]', ":1: its lock-version is '2.0'"),
        ("pylock.toml", pylock(of_pylock("a", "1"), '[[packages]]\nname = "b"\n'), ":9: this lock is not valid at `packages[1]`"),
        ("pylock.toml", pylock(of_pylock("a", "1")).replace(A, "abc"), "a SHA-256 of a is damaged"),
        ("pylock.toml", of_pylock("a", "1"), "not valid at `lock-version`"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_damaged_or_newer_lock_is_one_clear_error(tmp_path, name, text, said):
    with pytest.raises(FormatError) as caught:
        plan_of(tmp_path, {"pyproject.toml": STANDARD, name: text})
    assert name in caught.value.message and said in caught.value.message and caught.value.hint
    if name == "pylock.toml":
        (tmp_path / "pyproject.toml").unlink()
        with pytest.raises(FormatError) as alone:
            plan_of(tmp_path)
        assert alone.value.message == caught.value.message
