"""pyproject.toml, uv.lock, setup.cfg and setup.py."""
# ruff: noqa: E501 (one case a line)

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.projects.syntax import poetry
from tests.support.projects import cuda_of, plan_of

UV = """
[project]
name = "paper"
requires-python = ">=3.10,<3.12"
dependencies = [
    # "torch>=1",
    "six",
    "torch>=2.5",
    "pywin32; sys_platform == 'win32'",
]
[project.optional-dependencies]
cpu = ["torch"]
cu118 = ["torch"]
cu126 = ["torch"]
Fast_Path = ["flash-attn"]
all = ["paper[fast-path]", "rich"]
[dependency-groups]
dev = ["pytest", { include-group = "other" }]
other = []
[tool.uv.sources]
torch = [
  { index = "a", extra = "cpu" },
  { index = "b", extra = "cu118" },
  { index = "mac", marker = "sys_platform == 'darwin'" },
  { index = "c", extra = "cu126" },
]
[[tool.uv.index]]
name = "a"
url = "https://example.org/whl/cpu"
explicit = true
[[tool.uv.index]]
name = "b"
url = "https://example.org/whl/cu118"
explicit = true
[[tool.uv.index]]
name = "c"
url = "https://example.org/whl/cu126"
explicit = true
"""
SETUP = "from setuptools import setup\n"


def test_a_gpu_extra_is_taken_unasked_with_its_index(tmp_path):
    plan = plan_of(tmp_path, {"pyproject.toml": UV})
    assert cuda_of(plan) == ("12.6", None, True) and plan.project.chosen_extras == ["cu126"]
    assert [str(d.line) for d in plan.project.dependencies] == [
        "pyproject.toml:6: six",
        "pyproject.toml:7: torch>=2.5",
        "pyproject.toml:13: torch",
    ]
    assert str(plan.python.version) == "3.11" and not plan.project.source_packages


@pytest.mark.parametrize(
    ("extras", "settings", "cuda", "more"),
    [
        (["cu118"], "", "11.8", []),
        (["cpu"], "", None, []),
        (["dev"], "extras: cu118", "12.6", ["pytest"]),
        ([], "extras: [cu118, ALL]", "11.8", ["rich", "flash-attn"]),
        (["cu118,fast_path"], "", "11.8", ["flash-attn"]),
        ([], "extras: []", None, []),
    ],
)
def test_chosen_extras(tmp_path, extras, settings, cuda, more):
    plan = plan_of(tmp_path, {"pyproject.toml": UV, "cudaenv.yml": settings}, extras=extras)
    assert cuda_of(plan)[0] == cuda
    assert [d.name for d in plan.project.dependencies if d.name not in ("six", "torch")] == more
    assert plan.needs_compiler == ("flash-attn" in more)


def test_an_unknown_extra_lists_the_known_ones(tmp_path):
    with pytest.raises(CudaenvError, match="no extra called 'cu128'") as caught:
        plan_of(tmp_path, {"pyproject.toml": UV}, extras=["cu128"])
    assert "cu118, cu126, dev" in caught.value.hint and caught.value.exit_code == 2
    with pytest.raises(CudaenvError, match=r"cudaenv\.yml:2: "):
        plan_of(tmp_path, {"cudaenv.yml": "minimal: no\nextras: [nope]"})


def test_sources_of_uv_become_lines_for_pip(tmp_path):
    text = """
    [project]
    name = "top"
    dependencies = ["a[x]; os_name == 'posix'", "b", "c"]
    [build-system]
    requires = ["hatchling"]
    [tool.uv]
    override-dependencies = ["numpy<2"]
    workspace = { members = ["parts/*"] }
    [tool.uv.sources]
    a = { git = "https://example.org/a", rev = "v1", subdirectory = "py" }
    b = { path = "lib/b" }
    c = { workspace = true }
    """
    member = '[project]\nname = "c"\ndependencies = ["tensorflow==2.4.0"]'
    plan = plan_of(tmp_path, {"pyproject.toml": text, "parts/one/pyproject.toml": member})
    assert plan.project.pip.lines == [
        'a[x] @ git+https://example.org/a@v1#subdirectory=py ; os_name == "posix"',
        "./lib/b",
        "-e ./parts/one",
    ]
    assert plan.project.pip.override_lines == ["numpy<2"] and cuda_of(plan)[0] == "11.0"
    own = plan.project.source_packages[-1]
    assert (own.text, own.is_listed, own.build_requires) == ("-e .", False, ("hatchling",))


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("git@example.org:team/a.git", "git+ssh://git@example.org/team/a.git"),
        ("git@example.org:/srv/a.git", "git+ssh://git@example.org/srv/a.git"),
        ("example.org:a.git", "git+ssh://example.org/a.git"),
        ("ssh://git@example.org:2222/a.git", "git+ssh://git@example.org:2222/a.git"),
        ("git+https://example.org/a.git", "git+https://example.org/a.git"),
    ],
)
@pytest.mark.parametrize(
    "start", ["[tool.poetry.dependencies]", '[project]\ndependencies = ["a"]\n[tool.uv.sources]']
)
def test_gits_short_form_for_ssh_becomes_a_url(tmp_path, start, given, url):
    text = f'{start}\na = {{ git = "{given}", tag = "v1" }}'
    assert plan_of(tmp_path, {"pyproject.toml": text}).project.pip.lines == [f"a @ {url}@v1"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[project]\ndependencies = ["torch"]\n'},
        {"pyproject.toml": "", "setup.py": SETUP + "setup(install_requires=['torch'])"},
    ],
)
def test_uvs_constraints_are_not_a_lock(tmp_path, files):
    text = files["pyproject.toml"] + '[tool.uv]\nconstraint-dependencies = ["torch<2.1", "six<2"]'
    plan = plan_of(tmp_path, files | {"pyproject.toml": text})
    assert plan.project.lock is None and plan.project.pip.lines == ["torch"]
    assert plan.project.pip.locked_lines == ["torch<2.1", "six<2"] and cuda_of(plan)[0] == "11.7"


GROUPS = """
[project]
dependencies = ["six"]
[project.optional-dependencies]
both = ["of-extra"]
[dependency-groups]
both = ["of-group"]
All_Tools = ["rich", { include-group = "Train" }, { include-group = "base" }]
train = [{ include-group = "base" }, "tqdm"]
base = ["torch"]
[tool.uv]
dev-dependencies = ["pytest"]
sources.torch = { index = "a", group = "base" }
index = [{ name = "a", url = "https://example.org/whl/cu118", explicit = true }]
"""


@pytest.mark.parametrize("beside", [{}, {"requirements.txt": "six"}])
def test_a_group_has_the_groups_that_it_includes(tmp_path, beside):
    files = {"pyproject.toml": GROUPS} | beside
    project = plan_of(tmp_path, files, extras=["all-tools", "both"]).project
    assert [d.name for d in project.dependencies] == ["six", "rich", "tqdm", "torch", "of-extra"]
    assert project.pip.own_indexes == {"torch": "https://example.org/whl/cu118"}
    assert project.groups == {"all-tools", "train", "base", "dev"}


def test_poetrys_groups(tmp_path):
    text = """
    [tool.poetry.dev-dependencies]
    pytest = "*"
    [tool.poetry.group.all]
    include-groups = ["dev"]
    dependencies = { rich = "*" }
    """
    project = plan_of(tmp_path, {"pyproject.toml": text}, extras=["all"]).project
    assert project.pip.lines == ["rich", "pytest"] and project.groups == {"all", "dev"}


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('{ include-group = "trian" }', ":9: there is no dependency group called 'trian'"),
        ('{ include-group = "train" }', "includes itself: (train -> base -> train|base -> train -> base)"),
        ('{ include-group = "base" }', ":9: the dependency group 'base' includes itself"),
        ('{ include = "train" }', ":9: the group 'base' has an entry that is neither"),
    ],
)  # fmt: skip
def test_a_wrong_include_is_refused(tmp_path, entry, said):
    with pytest.raises(CudaenvError, match=said):
        plan_of(tmp_path, {"pyproject.toml": GROUPS.replace('"torch"', entry)})


def locked(name, version, more=""):
    source = 'source = { registry = "https://example.org/simple" }'
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\n{source}\n{more}\n'


LOCK = (
    "version = 1\n"
    + locked("numpy", "2.2.6", """resolution-markers = ["python_full_version < '3.11'"]""")
    + locked("numpy", "2.3.0", """resolution-markers = ["python_full_version >= '3.11'"]""")
    + locked("pyobjc", "1", """resolution-markers = ["sys_platform == 'darwin'"]""")
    + locked("pyobjc", "2", """resolution-markers = ["sys_platform == 'linux'"]""")
    + locked("by-extra", "1")
    + locked("by-extra", "2")
    + locked("torch", "2.6.0")
    + locked("torch", "2.6.0+cpu")
    + 'wheels = [\n    { url = "a", upload-time = "2025-06-07T10:00:00Z" },\n]\n'
)


def test_uvs_lock_gives_the_versions_and_the_date(tmp_path):
    files = {"pyproject.toml": '[project]\ndependencies = ["torch"]', "requirements.txt": "six"}
    plan = plan_of(tmp_path, files | {"uv.lock": LOCK + "# padding\n" * 150_000})
    assert cuda_of(plan) == ("12.4", None, True) and str(plan.date.day) == "2025-06-07"
    assert plan.project.pip.locked_lines == [
        "numpy==2.2.6 ; (python_full_version < '3.11')",
        "numpy==2.3.0 ; (python_full_version >= '3.11')",
        "pyobjc==2",
        "torch==2.6.0",
    ]
    changed = plan_of(
        tmp_path, {"uv.lock": LOCK.replace("2.6.0", "2.7.0")}, file=tmp_path / "uv.lock"
    )
    assert cuda_of(changed)[0] == "12.6" and changed.project.digest != plan.project.digest


def test_an_outdated_lock_is_ignored_with_a_warning(tmp_path):
    files = {"pyproject.toml": '[project]\ndependencies = ["torch==2.1.0"]', "uv.lock": LOCK}
    plan = plan_of(tmp_path, files)
    assert cuda_of(plan)[0] == "12.1" and not plan.project.pip.locked_lines
    assert "does not match pyproject.toml:2" in plan.project.warnings[0]


@pytest.mark.parametrize(
    ("constraint", "specifiers"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0", ">=0.0,<0.1"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("1.2.*", "==1.2.*"),
        ("1.13.1+cu117", "==1.13.1+cu117"),
        (">= 1.2 < 1.5", ">=1.2,<1.5"),
        ("~2.7 || ^3.6", ">=3.6,<4"),
        ("*", ""),
    ],
)
def test_poetrys_versions(constraint, specifiers):
    assert poetry.specifiers(constraint) == specifiers


def test_poetry(tmp_path):
    text = """
    [tool.poetry]
    name = "paper"
    [tool.poetry.dependencies]
    python = "~3.9"
    torch = [
      { version = "2.0.1", platform = "darwin" },
      { version = "2.0.1", platform = "linux", source = "gpu" },
    ]
    old = { version = "^1", python = "<3.8" }
    jax = { version = "*", extras = ["cuda12"], optional = true }
    [tool.poetry.extras]
    more = ["jax"]
    [[tool.poetry.source]]
    name = "gpu"
    url = "https://example.org/whl/cu118"
    priority = "explicit"
    """
    plan = plan_of(tmp_path, {"pyproject.toml": text}, extras=["more"])
    assert [(line.number, line.text) for line in plan.project.pip.entries] == [
        (5, "--extra-index-url https://example.org/whl/cu118"),
        (5, "torch==2.0.1 ; sys_platform == 'linux'"),
        (9, "old>=1,<2 ; python_version < '3.8'"),
        (10, "jax[cuda12]"),
    ]
    assert cuda_of(plan)[0] == "11.8" and str(plan.python.version) == "3.9"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.py", "setup(install_requires=['six', 'tensorflow-gpu==1.12'])"),
        ("setup.py", "V = '1.12'\nA = ['six']\nsetup(install_requires=A + [f'tensorflow-gpu=={V}'])"),
        ("setup.py", "a = ['six']\na = a + ['tensorflow-gpu==' + '1.12']\nsetup(install_requires=a)"),
        ("setup.py", "a = []\na += ['six']\na.append('tensorflow-gpu==1.12')\nsetup(**{'install_requires': a})"),
        ("setup.py", "def a():\n  return '''six\ntensorflow-gpu==1.12'''.split()\nsetup(install_requires=a())"),
        ("setup.py", "k = dict(name='a')\nk['install_requires'] = ['six', 'tensorflow-gpu==1.12']\nsetup(**k)"),
        ("setup.py", "with open('reqs/a.txt') as f:\n  a = f.read().splitlines()\nsetup(install_requires=a)"),
        ("setup.py", "a = []\nfor x in open('reqs/a.txt'):\n  if x:\n    a.append(x)\nsetup(install_requires=a)"),
        ("setup.py", "def get(n='reqs/a.txt'): ...\nif __name__ == '__main__':\n  setup(install_requires=get())"),
        ("setup.py", "a = ['six', 'x', 'tensorflow-gpu==1.12']\nd = {f(x): x for x in a}\ndef of(*n): ...\nsetup(install_requires=of('six') + [d['tensorflow-gpu']])"),
        ("setup.cfg", "[options]\ninstall_requires =\n  six  # why\n  tensorflow-gpu==1.12\n"),
        ("setup.cfg", "[options]\ninstall-requires = six; tensorflow-gpu==1.12\n"),
        ("setup.cfg", "[options]\ninstall_requires = file: reqs/a.txt\n"),
        ("pyproject.toml", '[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies.file = "reqs/a.txt"'),
    ],
)  # fmt: skip
def test_the_ways_to_write_a_list(tmp_path, name, text):
    files = {name: SETUP + text if name == "setup.py" else text}
    plan = plan_of(tmp_path, files | {"reqs/a.txt": "six\ntensorflow-gpu==1.12"})
    assert plan.project.pip.lines == ["six", "tensorflow-gpu==1.12"] and not plan.cuda.unknown
    assert cuda_of(plan) == ("9.0", "7", False)


@pytest.mark.parametrize(
    "code",
    [
        "a = []\nif has_gpu():\n  a.append('tensorflow-gpu==1.12')\nsetup(install_requires=a)",
        "\n\na = ['tensorflow-gpu==1.12' if has_gpu() else 'tensorflow']\nsetup(install_requires=a)",
        "\n\nsetup(install_requires=['tensorflow-gpu==' + version()])",
        "open('ran', 'w')\n\nsetup(install_requires=open('ran').read())",
        "\n\nsetup(**arguments())",
    ],
)  # fmt: skip
def test_what_only_running_would_tell_is_unknown_and_left_to_pip(tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    plan = plan_of(tmp_path, {"setup.py": SETUP + code})
    assert [unknown.line.number for unknown in plan.cuda.unknown] == [4]
    assert plan.project.pip.lines == ["-e ."] and plan.cuda.cuda is None
    assert not (tmp_path / "ran").exists()


def test_a_list_that_doubles_itself_is_given_up(tmp_path):
    doubling = "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(35))
    plan = plan_of(
        tmp_path, {"setup.py": f"{SETUP}a0 = ['six']\n{doubling}setup(install_requires=a35)"}
    )
    assert plan.cuda.unknown


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("pyproject.toml", '[project]\ndependencies = [\n"a"\n"b"]', ":4: this is not valid TOML"),
        ("pyproject.toml", "[project]\nname = \u201ca\u201d", "curly quote"),
        ("pyproject.toml", '[project]\n\ndependencies = "torch"', ":3: `project.dependencies`"),
        (
            "pyproject.toml",
            '[project]\ndependencies = [\n"-i evil"]',
            ":3: '-i evil' is not a valid",
        ),
        ("pyproject.toml", "[project]\na = " + "[" * 5000, "nested too deeply"),
        (
            "setup.py",
            SETUP + "setup(\n  name='a' version=1)",
            "setup.py:3: this is not valid Python",
        ),
        ("setup.py", "from\xa0setuptools import setup\nsetup()", "no-break space"),
        ("setup.cfg", "[options]\na = 1\na = 2", "setup.cfg:3: "),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_stops_the_main_file_and_only_warns_of_another(tmp_path, name, text, said):
    with pytest.raises(CudaenvError) as caught:
        plan_of(tmp_path, {name: text})
    assert said in f"{caught.value.message} {caught.value.hint}"
    plan = plan_of(tmp_path, {"requirements.txt": "six"})
    assert plan.project.warnings == [f"{caught.value.message}. That file is ignored."]
