"""Faults between packages that no table has, with a real Python, pip and an index on loopback."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pip
import pytest

from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.projects import project_record
from cudaenv.projects.project_record import ProjectRecord
from tests.support import standins
from tests.support.small_wheels import WheelIndex, archive_of, wheel
from tests.support.standins import write


class Lab:
    def __init__(self, machine, index):
        self.machine, self.index, self.prefix = machine, index, machine.home / "venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.prefix], check=True)
        (self.site,) = self.prefix.glob("lib/python3*/site-packages")
        standins.link(self.site / "pip", Path(pip.__file__).parent)
        machine.variables |= {"PIP_INDEX_URL": index.url, "PIP_CONFIG_FILE": "/dev/null"}
        machine.variables["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"

    def publish(self, name, sources, requires=(), installed=""):
        """The versions are `MAJOR.MINOR`, and came out in the year and the month that they name."""
        for version, source in sources.items():
            major, minor = map(int, version.split("."))
            files = {f"{name}/__init__.py": source}
            day = f"{2015 + major}-{minor % 12 + 1:02}-01"
            self.index.add(name, version, day, requires=requires, files=files)
            if version == installed:
                data = wheel(name, version, requires, files)[1]
                zipfile.ZipFile(io.BytesIO(data)).extractall(self.site)

    def run(self, source, code=0):
        script = write(self.machine.home / "train.py", source)
        return self.machine.call([self.prefix / "bin/python", "-B", script], code=code).err

    def explained(self, log, **more):
        said = self.machine("explain", "--json", "--env", self.prefix, input=log, **more)
        return said.json["explanations"][0]

    def cures(self, source, requirements):
        log = self.run(source, code=1)
        found = self.explained(log)
        assert found["confirmed"] and found["fix"].endswith(f"pip install {requirements}")
        self.machine.paste(found["fix"])
        self.run(source)
        return found, log


@pytest.fixture
def lab(machine):
    with WheelIndex() as index:
        yield Lab(machine, index)


HUB = {
    "1.0": "",
    "1.1": "old = older = 1",
    "1.2": "old = older = 1",
    "1.3": "old = 1",
    "2.0": "",
    "3.0": "new = 1",
}


def test_the_nearest_release_that_has_all_that_the_importer_wants(lab):
    lab.publish("hub", HUB, installed="2.0")
    lab.publish("models", {"1.1": "from hub import old\nfrom hub import older"}, ["hub"], "1.1")
    assert lab.machine.findings(lab.prefix) == {}
    in_doctor = lab.machine.findings(lab.prefix, "--imports")["import-failed"]
    found, log = lab.cures("import models", "hub==1.2")
    assert found["message"] == "models 1.1 wants hub.old, which hub 2.0 does not have"
    assert in_doctor["fix"] == found["fix"] and found["message"] in str(in_doctor["evidence"])
    assert list(lab.machine.findings(lab.prefix, "--imports")) == ["import-passed"]
    assert not [path for path in lab.index.asked if "models-" in path]
    said = lab.machine("explain", "--env", lab.prefix, input=log).out
    assert "not confirmed" in said or "not known" in said


def test_the_users_own_code_wants_a_later_release(lab):
    lab.publish("hub", HUB | {"3.1": "new = 1"}, installed="1.1")
    found, _ = lab.cures("import hub\nhub.new", "hub==3.0")
    assert "train.py, line 2" in str(found["evidence"])


def test_a_parameter_that_is_gone(lab):
    client = "class Client:\n    def __init__(self{}): pass\n    def proxies(self): pass"
    lab.publish("hub", {"1.0": client.format(", proxies"), "2.0": client.format("")}, (), "2.0")
    lab.cures("import hub\nhub.Client(proxies=1)", "hub==1.0")


@pytest.mark.parametrize(
    ("new", "said"), [("*, a=0", "with 1 positional arguments"), ("a, loader", "without loader")]
)
def test_a_call_that_is_no_longer_accepted(lab, new, said):
    lab.publish("hub", {"1.0": "def load(a): pass", "2.0": f"def load({new}): pass"}, (), "2.0")
    found, _ = lab.cures("import hub\nhub.load(1)", "hub==1.0")
    assert f"calls hub.load {said}, which hub 2.0" in found["message"]


def test_any_exception_from_a_release_that_the_caller_rules_out(lab):
    lab.publish("hub", {"1.0": "def get(): pass", "2.0": "def get(): 1 / 0"}, (), "2.0")
    lab.publish("models", {"1.0": "import hub\ndef load(): hub.get()"}, ["hub<2"], "1.0")
    lab.cures("import models\nmodels.load()", "hub==1.0")


def test_a_name_that_has_moved(lab):
    lab.publish("hub", {"2.0": "def load(): pass"}, (), "2.0")
    write(lab.site / "hub/old.py", "")
    assert "use hub.load" in lab.explained(lab.run("from hub.old import load", 1))["fix"]


def test_the_importer_moves_where_another_package_needs_the_target(lab):
    lab.publish("hub", HUB, installed="2.0")
    lab.publish("other", {"2.0": ""}, ["hub>=2"], "2.0")
    guarded = "try:\n    from hub import old\nexcept ImportError:\n    pass"
    sources = {"1.0": "", "1.1": "from hub import old", "1.2": "from hub import old"}
    lab.publish("models", sources | {"2.0": guarded, "2.1": ""}, ["hub"], "1.1")
    lab.cures("import models", "models==2.0")


def test_what_the_older_release_needs_comes_along(lab):
    lab.publish("hub", HUB, installed="2.0")
    lab.publish("trainer", {"1.1": "from hub import old\nfit = 1", "2.0": ""}, ["hub"], "2.0")
    lab.cures("from trainer import fit", "trainer==1.1 hub==1.3")


def test_a_packages_own_check_of_versions(lab):
    lab.publish("hub", HUB, installed="2.0")
    check = (
        "import hub\nif not hasattr(hub, 'old'): raise ImportError('Models needs Hub 1.3 or less')"
    )
    lab.publish("models", {"1.0": check}, installed="1.0")
    lab.cures("import models", "hub==1.3")


def test_a_release_from_before_the_name_is_no_fix(lab):
    lab.publish("torchtext", {"0.6": "", "0.14": ""}, installed="0.14")
    lab.index.add("torchtext", "0.11", files={"torchtext/legacy.py": ""}, python="<3")
    fix = lab.explained(lab.run("import torchtext.legacy", 1))["fix"]
    assert "pip" not in fix and "knows no torchtext<0.12 that goes with Python" in fix


def test_a_release_that_has_only_sources(lab):
    lab.publish("hub", {"2.0": ""}, installed="2.0")
    lab.index.add_file("hub", *archive_of("hub", "1.0", {"src/hub.py": "old = 1"}), "2016-01-01")
    assert lab.explained(lab.run("from hub import old", 1))["fix"].endswith("hub==1.0")


def test_a_name_that_no_release_has_gets_no_command(lab):
    lab.publish("hub", HUB, installed="2.0")
    assert lab.explained(lab.run("from hub import odl", 1))["fix"].startswith("# No release of hub")
    log = lab.run("class A: pass\nA().odl", 1)
    assert "not known" in lab.machine("explain", "--env", lab.prefix, input=log).out


def test_another_project_of_the_same_name_is_not_offered(lab):
    lab.publish("hub", HUB)
    zipfile.ZipFile(io.BytesIO(wheel("hub", "7.7")[1])).extractall(lab.site)
    assert "pip install" not in lab.explained(lab.run("from hub import old", 1))["fix"]


@pytest.mark.parametrize("fault", ["down", "damaged"])
def test_it_answers_without_the_index(lab, fault):
    lab.publish("hub", HUB, installed="2.0")
    lab.publish("models", {"1.1": "from hub import old"}, ["hub>=1.1"], "1.1")
    if fault == "down":
        lab.machine.variables["PIP_INDEX_URL"] = "http://127.0.0.1:1/simple"
    else:
        lab.index.files = dict.fromkeys(lab.index.files, b"no archive")
    found = lab.explained(lab.run("import models", 1))
    assert found["fix"].endswith("hub==1.1") and "not checked" in str(found["evidence"])


def test_a_missing_package_is_named_only_from_a_record_or_the_table(lab):
    lab.publish("models", {"1.0": "import extra_tools"}, ["extra-tools>=2; extra == 'x'"], "1.0")
    fixes = [lab.explained(lab.run(f"import {m}", 1))["fix"] for m in ("models", "cv2", "utils")]
    assert fixes[0].endswith("'extra-tools>=2'") and fixes[1].endswith("install opencv-python")
    assert "does not know" in fixes[2] and "pip" not in fixes[2]


def test_text_from_a_log_stays_text(lab):
    for text in (
        "ImportError: cannot import name 'x$(touch made)' from 'hub;touch made'",
        "ImportError: numpy>=1;touch${IFS}made is required\n touch made",
        "ModuleNotFoundError: No module named 'a`touch made`\ntouch made'",
        "ERROR: No matching distribution found for torch==1.7.1+cu110;touch made",
    ):
        for found in lab.machine("explain", "--json", input=text).json["explanations"]:
            lab.machine.paste(f"pip() {{ :; }}; cudaenv() {{ :; }}\n{found['fix']}")
    assert not (lab.machine.home / "made").exists()


def test_in_a_project_it_names_the_line(lab):
    lab.publish("hub", HUB, installed="2.0")
    folder = write(lab.machine.home / "p/requirements.txt", "hub\n").parent
    record = ProjectRecord(folder, file="requirements.txt", lines={"hub": "requirements.txt:1"})
    project_record.write(VirtualEnvironment(lab.prefix), record)
    fix = lab.explained(lab.run("from hub import old", 1))["fix"]
    assert fix.startswith("# In requirements.txt:1, write hub==1.3") and "pip install" not in fix
    assert fix.endswith(f"cudaenv sync {folder}")


def test_imports_takes_what_was_asked_for_and_says_what_it_cannot_check(lab):
    lab.publish("unused", {"1.0": "1 / 0"}, installed="1.0")
    lab.publish("models", {"1.0": ""}, ["unused"], "1.0")
    fetches = f"import urllib.request as r; r.urlopen('{lab.index.url}/models/')"
    lab.publish("weights", {"1.0": fetches}, installed="1.0")
    found = lab.machine.findings(lab.prefix, "--imports")
    assert [f["message"] for f in found.values()] == [
        "the import of weights 1.0 is unchecked: it needs the network",
        "imported: models 1.0",
    ]
    assert lab.index.asked == []
