"""No repair or fall-back weakens a hash, the index of a package or a certificate check."""

import hashlib
import shutil

import pytest

from tests.support import material, projects, small_packages
from tests.support.small_wheels import PYTHON, WheelIndex, archive_of, source_tree
from tests.support.standins import write
from tests.support.syncing import imported, project, wheels

WRONG = f"sha256:{'0' * 64}"
WITH_PIP = {"PIP_UPGRADE": "1"}  # a setting that uv does not have
# Like a package that imports what it does not declare, it builds only without isolation.
ONLY_FOR_PIP = "import leaf"


def tool(index, first="", origin="public"):
    files = source_tree("tool", "1.0", first) | {"tool.py": f"version = '{origin}'"}
    name, data = archive_of("tool", "1.0", files)
    index.add_file("tool", name, data, "2019-01-01")
    for build_tool in ("setuptools", "wheel"):
        index.add(build_tool, "1", "2019-01-01")
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def has_tool(user):
    return any(name.startswith("tool") for name in wheels(user))


@pytest.mark.parametrize("settings", [{}, WITH_PIP], ids=["uv", "pip"])
@pytest.mark.parametrize("form", ["line", "constraint", "address", "open line"])
@pytest.mark.sampled
def test_an_archive_with_another_hash_is_refused(user, index, form, settings):
    tool(index)
    write(user.home / "project/hashes.txt", f"tool==1.0 --hash={WRONG}\n")
    address = index.url.replace("simple", "files/tool-1.0.zip")
    lines = {
        "line": [f"tool==1.0 --hash={WRONG}"],
        "constraint": ["tool==1.0", "-c hashes.txt"],
        "address": [f"tool @ {address}#{WRONG.replace(':', '=')}"],
        "open line": [f"tool --hash={WRONG}"],
    }
    assert "hash" in user.fails("sync", project(user, *lines[form]), env=settings)
    assert not has_tool(user)


def test_pip_builds_what_uv_cannot_with_its_hash(user, index):
    line = f"tool==1.0 --hash={tool(index, ONLY_FOR_PIP)}"
    index.add("tool", "1.0", "2019-01-01")  # a wheel, which pip would prefer if it had no hash
    said = user("sync", project(user, "leaf", line), env={"UV_NO_BINARY_PACKAGE": "tool"}).err
    assert "pip will build it" in said and imported(user, user.envs / "paper", "tool") == "public"


def test_a_hashed_pre_release_that_is_gone_is_not_replaced(user):
    user.fails("sync", project(user, f"leaf==2.0rc1 --hash={WRONG}"))
    assert wheels(user) == []


STANDARD = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["tool", "leaf"]\n'
UV_TIE = """[tool.uv.sources]
tool = { index = "lab" }
[[tool.uv.index]]
name = "lab"
url = "LAB"
explicit = true
"""
POETRY_SOURCE = '[[tool.poetry.source]]\nname = "lab"\nurl = "LAB"\n'
POETRY = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nleaf = "*"\n'
POETRY_TIE = 'tool = { version = "*", source = "lab" }\n' + POETRY_SOURCE
EXTRA = '[project.optional-dependencies]\ngpu = ["tool"]\n'
EXTRA += UV_TIE.replace('lab" }', 'lab", extra = "gpu" }')
UV_INDEX, UV_PIP_INDEX = '[[index]]\nurl = "LAB"\n', '[pip]\nextra-index-url = ["LAB"]\n'
ONLY_FOR_TOOL = {
    "uv": {"pyproject.toml": STANDARD + UV_TIE},
    "uv, in an extra": {"pyproject.toml": STANDARD + EXTRA},
    "uv, beside requirements": {"pyproject.toml": STANDARD + UV_TIE, "requirements.txt": "tool\n"},
    "Poetry": {"pyproject.toml": f'{POETRY}{POETRY_TIE}priority = "explicit"\n'},
    "Poetry 2": {"pyproject.toml": f'{STANDARD}{POETRY}{POETRY_TIE}priority = "explicit"\n'},
}  # fmt: skip
FIRST = {
    "uv's index": {"pyproject.toml": f'{STANDARD}[[tool.uv.index]]\nurl = "LAB"\n'},
    "Poetry's primary source": {"pyproject.toml": f'{POETRY}tool = "*"\n{POETRY_SOURCE}'},
    "uv.toml": {"pyproject.toml": STANDARD, "uv.toml": UV_INDEX},
    "uv.toml for pip": {"requirements.txt": "tool\nleaf\n", "uv.toml": UV_PIP_INDEX},
    "the user's uv.toml": {"pyproject.toml": STANDARD, "../.config/uv/uv.toml": UV_INDEX},
}  # fmt: skip
DECLARED = ONLY_FOR_TOOL | FIRST


def declaring(user, private, files):
    files = {name: text.replace("LAB", private.url) for name, text in files.items()}
    return projects.make(user.home / "paper", files | {".python-version": PYTHON})


def with_namesakes(index):
    for version in ("1.0", "9.0"):
        index.add("tool", version, "2019-01-01", files={"tool.py": "version = 'public'"})


@pytest.mark.parametrize("form", DECLARED)
@pytest.mark.sampled
def test_a_package_comes_from_its_own_index_alone(user, index, private, form):
    with_namesakes(index)
    private.add("tool", "1.0", "2019-01-01", files={"tool.py": "version = 'ours'"})
    if form in ONLY_FOR_TOOL:
        private.add("leaf", "7.0", "2019-01-01")
    folder = declaring(user, private, DECLARED[form])
    user("sync", folder)
    assert imported(user, user.envs / "paper", "tool") == "ours" and "leaf-3.0" in wheels(user)
    if form in ("uv", "uv.toml"):
        shutil.rmtree(user.envs / "paper")
        private.is_broken = True
        user.fails("sync", folder, "--locked")
        assert not has_tool(user)
        private.is_broken = False
        user("sync", folder, "--locked")
        assert imported(user, user.envs / "paper", "tool") == "ours"


@pytest.mark.parametrize("form", ["uv", "uv.toml"])
@pytest.mark.sampled
def test_pip_takes_such_a_package_from_no_other_index_either(user, index, private, form):
    with_namesakes(index)
    tool(private, ONLY_FOR_PIP, "ours"), tool(index)
    folder = declaring(user, private, DECLARED[form])
    assert "only uv can take" in user.fails("sync", folder, env=WITH_PIP) and not has_tool(user)
    assert "pip will build it" in user("sync", folder).err
    assert imported(user, user.envs / "paper", "tool") == "ours"


def test_an_installed_namesake_gives_way_once_the_package_has_its_own_index(user, index, private):
    index.add("tool", "1.0", "2019-01-01")
    private.add("tool", "1.0", "2019-01-01", files={"tool.py": "version = 'ours'"})
    user("sync", declaring(user, private, {"pyproject.toml": STANDARD}))
    user("sync", declaring(user, private, DECLARED["uv"]))
    assert imported(user, user.envs / "paper", "tool") == "ours"


def test_the_projects_main_index_wins_over_the_users(user, index, private):
    with_namesakes(index)
    private.add("tool", "1.0", "2019-01-01", files={"tool.py": "version = 'ours'"})
    user("sync", project(user, f"-i {private.url}", "tool"), env={"UV_DEFAULT_INDEX": index.url})
    assert imported(user, user.envs / "paper", "tool") == "ours"


@pytest.mark.parametrize("settings", [{}, WITH_PIP], ids=["uv", "pip"])
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--extra-index-url LAB", 401),
        ("--extra-index-url LAB", 403),
        ("--find-links LAB/tool/", 401),
        ("--index-url LAB", 401),
        ("--index-url LAB", 500),
        ("--extra-index-url LOGIN", 500),
        ("", 401),
    ],
)
@pytest.mark.sampled
def test_an_index_that_refuses_us_is_an_error(user, index, private, line, status, settings):
    with_namesakes(index)
    private.status = status
    extra = f"{index.url} {'' if line else private.url}"
    line = line.replace("LAB", private.url).replace("LOGIN", private.url.replace("//", "//me:pw@"))
    folder = project(user, *filter(None, [line, "tool"]))
    said = user.fails("sync", folder, env=settings | {"PIP_EXTRA_INDEX_URL": extra})
    assert f"HTTP {status}" in said and f":{private.server_port}/" in said and not has_tool(user)


def test_an_index_may_forbid_the_names_that_it_lacks(user, private):
    private.when_absent = 403
    private.add("tool", "1.0", "2019-01-01")
    user("sync", project(user, f"--extra-index-url {private.url}", "tool", "branch"))
    assert wheels(user) == ["branch-1.0", "leaf-3.0", "tool-1.0"]
    shutil.rmtree(user.envs / "paper")
    user("sync", declaring(user, private, FIRST["Poetry's primary source"]))


def test_a_login_that_only_uv_knows_counts(user, index, private):
    with_namesakes(index)
    private.secret = "from-the-keyring"
    private.add("tool", "10.0", "2019-01-01")
    write(user.root / "bin/keyring", "#!/bin/sh\necho from-the-keyring\n", 0o755)
    folder = project(user, f"--extra-index-url {private.url.replace('//', '//me@')}", "tool")
    user("sync", folder, env={"PIP_KEYRING_PROVIDER": "subprocess"})
    assert wheels(user) == ["tool-10.0"]


@pytest.mark.real
@pytest.mark.parametrize("settings", [{}, WITH_PIP], ids=["uv", "pip"])
def test_an_index_whose_certificate_is_not_trusted_is_not_skipped(user, index, settings):
    with_namesakes(index)
    key = user.root / "lab.pem"
    command = [material.tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1"]
    user.call([*command, "-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", key])
    with WheelIndex(key) as private:
        private.add("tool", "10.0", "2019-01-01")
        lines = [f"--extra-index-url {private.url}", "tool"]
        assert "certificate" in user.fails("sync", project(user, *lines), env=settings)
        assert not has_tool(user)
        user("sync", project(user, *lines, "--trusted-host 127.0.0.1"), env=settings)
        assert wheels(user) == ["tool-10.0"]


def test_a_conda_package_of_a_named_channel_comes_from_nowhere_else(user, index):
    index.add("numpy", "1.22.0", "2022-01-01")
    small_packages.publish(user.root / "lab", "tool", "0")
    for line in ("numpy=1.22", "tool=1=h1234_0"):
        user.fails("sync", project(user, conda=f"'file://{user.root}/lab::{line}'"))
    assert not (user.envs / "paper").exists()


@pytest.mark.parametrize("safeguard", ["index", "hash"])
@pytest.mark.sampled
def test_a_roll_back_takes_nothing_that_the_earlier_lines_forbade(user, index, private, safeguard):
    private.add("tool", "1.0", "2019-01-01", files={"tool.py": "version = 'ours'"})
    lines = [f"-i {private.url}", "tool==1.0"]
    if safeguard == "hash":
        index.add("tool", "1.0", "2019-01-01", files={"tool.py": "version = 'ours'"})
        digest = index.listed["tool"][0]["hashes"]["sha256"]
        lines = [f"tool==1.0 --hash=sha256:{digest}"]
    folder = project(user, *lines)
    user("sync", folder)
    index.listed.clear()
    index.add("tool", "1.0", "2019-01-01", files={"tool.py": "version = 'public'"})
    index.add("tool", "2.0", "2019-01-01", files={"tool.py": "version = 'asked for'"})
    for build_tool in ("setuptools", "wheel"):
        index.add(build_tool, "1", "2019-01-01")
    projects.make(folder / "broken", source_tree("broken", "1", "raise SystemExit(1)"))
    said = user.fails("sync", project(user, "tool==2.0", "-e ./broken"))
    assert imported(user, user.envs / "paper", "tool") == "asked for"
    assert "could not be put back" in said and "unfinished" in user("status", "paper").err


def test_a_build_tool_comes_from_the_first_index_too(user, index, private):
    index.add("builder", "9.0", "2019-01-01", files={"builder.py": "origin = 'public'"})
    private.add("builder", "1.0", "2019-01-01", files={"builder.py": "origin = 'ours'"})
    note = f"import builder; open('{user.root}/built-with', 'a').write(builder.origin + ' ')"
    files = source_tree("lib", "1", note)
    files["pyproject.toml"] = files["pyproject.toml"].replace("= []", '= ["builder"]')
    folder = declaring(user, private, {"requirements.txt": "-e ./lib\n", "uv.toml": UV_INDEX})
    projects.make(folder / "lib", files)
    user("sync", folder)
    assert set((user.root / "built-with").read_text().split()) == {"ours"}
    assert imported(user, user.envs / "paper", "lib") == "1"
