"""A secret reaches no output, and no file that cudaenv writes."""
# ruff: noqa: E501

import re
import shutil

import pytest

from cudaenv.system import files
from tests.support import material, projects, small_packages
from tests.support.machine import snapshot
from tests.support.small_wheels import PYTHON, source_tree
from tests.support.standins import write
from tests.support.syncing import project, uv_project, wheels

SECRET = "tk7Qw9ZrX2mB5vN8pL4c"
WHEEL = "files/tool-1.0-py3-none-any.whl"
STANDARD = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["tool"]\n'
UV = (
    STANDARD
    + '[tool.uv.sources]\ntool = { index = "my-lab" }\n[[tool.uv.index]]\nname = "my-lab"\n'
)
POETRY = """[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
tool = { version = "*", source = "my-lab" }
[[tool.poetry.source]]
name = "my-lab"
"""
TOOL = {"requirements.txt": "tool"}


def lines(text):
    return {"requirements.txt": text}


def channel(address):
    return {"environment.yml": f"channels: ['{address}', nodefaults]\ndependencies: [tool]"}


# The project's files, and the variables. LAB is the server's host and port.
FORMS = {
    "pip: password": (lines(f"tool @ http://me:SECRET@LAB/{WHEEL}"), {}),
    "pip: token as user": (lines("-i http://SECRET@LAB/simple\ntool"), {}),
    "pip: query": (lines(f"tool @ http://LAB/{WHEEL}?token=SECRET"), {}),
    "pip: long line": (lines(f"tool[{'x' * 270}] @ http://me:SECRET@LAB/{WHEEL}"), {}),
    "pip: variable as password": (lines("--extra-index-url http://me:${X}@LAB/simple\ntool"), {"X": "SECRET"}),
    "pip: variable in path": (lines(f"tool @ http://LAB/${{TOKEN}}/{WHEEL}"), {"TOKEN": "SECRET"}),
    "pip: variable, no name": (lines(f"http://LAB/${{X}}/{WHEEL}"), {"X": "SECRET"}),
    "pip: variable in query": (lines(f"tool @ http://LAB/{WHEEL}?token=${{X}}"), {"X": "SECRET"}),
    "pip: variable as index": (lines("-i ${X}\ntool"), {"X": "http://LAB/SECRET/simple"}),
    "pip: git": (lines("git+http://${X}@LAB/tree/tool/.git#egg=tool"), {"X": "me:SECRET"}),
    "pip: git, in path": (lines("tool @ git+http://LAB/${X}/tree/tool/.git"), {"X": "SECRET"}),
    "pip: its own install": (lines(f"tool @ http://LAB/${{X}}/{WHEEL}"), {"X": "SECRET", "PIP_UPGRADE": "1"}),
    "pip: PIP_INDEX_URL": (TOOL, {"PIP_INDEX_URL": "http://me:SECRET@LAB/simple"}),
    "pip: pip.conf": (TOOL | {"../pip.conf": "[global]\nextra-index-url = http://LAB/SECRET/simple"}, {"PIP_CONFIG_FILE": "HOME/pip.conf"}),
    "pip: netrc": (lines("-i http://LAB/simple\ntool") | {"../.netrc": "machine 127.0.0.1 login me password SECRET"}, {}),
    "pip: proxy": (lines("-i http://LAB/simple\ntool"), {"PIP_PROXY": "http://me:SECRET@LAB", "NO_PROXY": None, "no_proxy": None}),
    "uv: address": ({"pyproject.toml": UV + 'url = "http://me:SECRET@LAB/simple"'}, {}),
    "uv: variables": ({"pyproject.toml": UV + 'url = "http://LAB/simple"'}, {"UV_INDEX_MY_LAB_USERNAME": "me", "UV_INDEX_MY_LAB_PASSWORD": "SECRET"}),
    "uv: uv.toml": (TOOL | {"uv.toml": '[[index]]\nurl = "http://LAB/SECRET/simple"'}, {}),
    "uv: UV_INDEX": (TOOL, {"UV_INDEX": "lab=http://me:SECRET@LAB/simple"}),
    "Poetry: address": ({"pyproject.toml": POETRY + 'url = "http://me:SECRET@LAB/simple"'}, {}),
    "Poetry: variables": ({"pyproject.toml": POETRY + 'url = "http://LAB/simple"'}, {"POETRY_HTTP_BASIC_MY_LAB_USERNAME": "me", "POETRY_HTTP_BASIC_MY_LAB_PASSWORD": "SECRET"}),
    "conda: password": (channel("http://me:SECRET@LAB/tree/lab"), {}),
    "conda: token": (channel("http://LAB/t/SECRET/tree/lab"), {}),
    "conda: variable": (channel("http://LAB/$X/tree/lab"), {"X": "SECRET"}),
    "conda: condarc": ({"environment.yml": "dependencies: [tool]", "../.condarc": "channels: ['http://me:SECRET@LAB/tree/lab']"}, {}),
    "conda: CONDA_CHANNELS": ({"environment.yml": "dependencies: [tool]", "../.condarc": "{}"}, {"CONDA_CHANNELS": "http://LAB/t/SECRET/tree/lab"}),
}  # fmt: skip
CASES = [(form, "micromamba") for form in FORMS] + [("conda: token", "conda")]
# conda itself is slow to start, so it gets its other forms in `make test-real`.
OTHERS = (form for form in FORMS if form.startswith("conda") and form != "conda: token")
CASES += [material.slow(form, "conda") for form in OTHERS]


@pytest.fixture
def server(user, private):
    private.secret, private.folder = SECRET, user.root / "served"
    private.add("tool", "1.0", "2019-01-01")
    small_packages.publish(private.folder / "lab", "tool")
    projects.commit(private.folder / "tool", "2020-01-01", source_tree("tool", "1.0"))
    projects.git(private.folder / "tool", "update-server-info")
    (user.root / "tmp").mkdir()
    user.variables["TMPDIR"] = user.root / "tmp"
    return private


def assert_kept(user, folder, *options, code, prefix=None):
    prefix = prefix or user.envs / "paper"
    result = user.call([*user.program, "sync", folder, "--verbose", *options], code=code)
    assert "a bug in cudaenv" not in result.err, result.err
    # A part is enough to show that a line was cut short before it was masked.
    assert SECRET[:6] not in result.out + result.err, result.out + result.err
    if result.out and "--json" in options:
        assert result.json["schema"] == 1
    history = files.text_of(prefix / "conda-meta/history")
    # The other lines are conda's own record of where each package came from.
    contents = {"our commands": re.findall(r"# cmd: .*", history)}
    contents["lock"] = files.text_of(folder / "cudaenv.lock")
    for top in (user.root / "state", user.root / "tmp", prefix / "etc"):
        contents |= snapshot(top)
    assert not [name for name, data in contents.items() if SECRET in str(data)]


@pytest.mark.parametrize(("form", "conda"), CASES)
@pytest.mark.sampled
def test_a_secret_is_in_no_output_and_in_none_of_our_files(user, server, form, conda):
    def filled(text):
        values = {"SECRET": SECRET, "//LAB": f"//{host}", "@LAB": f"@{host}", "HOME": user.home}
        for name, value in values.items():
            text = text and text.replace(name, str(value))
        return text

    host, (texts, variables) = f"127.0.0.1:{server.server_port}", FORMS[form]
    folder = projects.make(user.home / "paper", {name: filled(t) for name, t in texts.items()})
    if not form.startswith("conda"):
        write(folder / ".python-version", PYTHON)
    user.variables |= {name: filled(value) for name, value in variables.items()}
    user.variables["CUDAENV_CONDA"] = material.program(conda)
    assert_kept(user, folder, "--dry-run", "--json", code=0)
    # A refusal is told in our words, and a missing file in the installer's.
    server.status = 404 if "/files/" in str(texts) else 401
    assert_kept(user, folder, "--json", code=1)
    server.status = None
    if conda == "micromamba" and "/t/" in str(FORMS[form]):
        server.secret = ""  # micromamba 2.9 by itself asks for the package with a masked token
    assert_kept(user, folder, "--json", code=0)
    if "address:" in (folder / "cudaenv.lock").read_text():
        shutil.rmtree(user.envs / "paper")
        assert_kept(user, folder, "--locked", code=0)
    assert "tool" in str([*wheels(user), *small_packages.installed(user.envs / "paper")])


def test_nor_is_one_of_a_project_with_a_uv_lock(user, server, index):
    user.variables |= {"UV_INDEX_MY_LAB_USERNAME": "me", "UV_INDEX_MY_LAB_PASSWORD": SECRET}
    tie = f'{UV.removeprefix(STANDARD)}url = "{server.url}"'
    folder = uv_project(user, index, "tool", more=tie)
    for server.status, code in ((401, 1), (None, 0)):
        assert_kept(user, folder, "--json", code=code, prefix=folder / ".venv")


def test_nor_is_one_that_a_build_prints_or_that_the_environment_sets(user, server):
    folder = project(user, "./loud")
    loud = "print(os.environ['HF_TOKEN']); raise SystemExit(1)"
    projects.make(folder / "loud", source_tree("loud", "1", loud))
    with (folder / "environment.yml").open("a") as file:
        file.write(f"variables: {{WANDB_LOGIN: {SECRET[:10]}}}\n")
    user.variables["HF_TOKEN"] = SECRET
    assert_kept(user, folder, code=1)


@pytest.mark.parametrize("token", [SECRET, "abc12"])
@pytest.mark.sampled
def test_the_lock_keeps_the_variable_and_each_user_has_a_token(user, server, token):
    address = server.url.replace("simple", f"${{TOKEN}}/{WHEEL}")
    folder, server.secret = project(user, f"tool @ {address}"), token
    assert token not in user("sync", folder, "--verbose", env={"TOKEN": token}).err
    lock = (folder / "cudaenv.lock").read_text()
    assert f"address: {address}" in lock
    user("lock", folder)
    assert (folder / "cudaenv.lock").read_text() == lock
    assert not user("sync", folder, "--locked", "--json").json["updated"]
    shutil.rmtree(user.envs / "paper")
    server.secret = "a-colleagues"
    user("sync", folder, "--locked", env={"TOKEN": server.secret})


def test_a_lock_cannot_send_a_variable_anywhere(user, server):
    folder = project(user, "leaf")
    user("sync", folder)
    address = server.url.replace("simple", f"${{TOKEN}}/{WHEEL}")
    with (folder / "cudaenv.lock").open("a") as lock:
        lock.write(f"  - {{name: tool, address: '{address}', sha256: [{'a' * 64}]}}\n")
    user.fails("sync", folder, "--locked", env={"TOKEN": SECRET})
    assert server.asked == []


@pytest.mark.parametrize("conda", ["micromamba", material.slow("conda")])
@pytest.mark.parametrize("place", ["channel", "package", "cudaenv's channel"])
def test_other_users_see_no_secret_on_condas_command_line(user, server, place, conda):
    lab = f"http://me:{SECRET}@127.0.0.1:{server.server_port}/tree/lab"
    # Each program passes on the password of only one of these forms.
    spec = f"{lab}/linux-64/tool-1-0.tar.bz2" if conda == "conda" else f"{lab}::tool=1"
    texts = {
        "channel": channel(lab.replace(SECRET, "${X}")),
        "package": {"environment.yml": f"dependencies: ['{spec}']"},
        "cudaenv's channel": {"environment.yml": "channels: [nodefaults]\ndependencies: [tool=1]"},
    }
    if place == "cudaenv's channel":
        write(user.root / "site.yml", f"channel: {lab}\n")
    seen = user.root / "command-lines"
    script = f'#!/bin/sh\necho "$@" >> {seen}\nexec {material.program(conda)} "$@"\n'
    user.variables["CUDAENV_CONDA"] = write(user.root / "watched" / conda, script, 0o755)
    own = write(user.root / "own/condarc", f"pkgs_dirs: [{user.root}/own/cache]\n")
    variables = {"X": SECRET, "CONDARC": own, "CONDA_PKGS_DIRS": None}
    user("sync", projects.make(user.home / "paper", texts[place]), env=variables)
    assert "install" in seen.read_text() and SECRET not in seen.read_text()
    assert small_packages.installed(user.envs / "paper") == ["tool-1-0"]
    assert list(own.parent.glob("cache/**/tool-1-0")), "the user's own CONDARC still holds"
