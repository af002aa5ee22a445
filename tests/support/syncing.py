"""A user who syncs small projects with the real uv, pip and conda, from an index on loopback."""

import json
import sys

import uv

from tests.support import small_packages
from tests.support.small_wheels import PYTHON, publish_python
from tests.support.standins import write


def prepared(machine, index):
    publish_python(channel := small_packages.channel_for(machine))
    write(machine.root / "site.yml", f"channel: file://{channel}\n")
    for name in [name for name in machine.variables if name.startswith("PIP_")]:
        del machine.variables[name]
    machine.variables |= {
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_INDEX_URL": index.url.replace("//", "//me:secret@"),
        "PIP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
    }
    return machine


def project(machine, *lines, conda="", day=None):
    listed = f"python={PYTHON}, pip, {conda}{conda and ','} pip: {json.dumps(lines)}"
    folder = small_packages.project(machine, listed)
    if day:
        commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a"
        when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T10:00:00Z")
        machine.call(["sh", "-c", commit], cwd=folder, env=when)
    return folder


def site(machine):
    return machine.envs / f"paper/lib/python{PYTHON}/site-packages"


def wheels(machine):
    return sorted(path.stem for path in site(machine).glob("*.dist-info"))


def uv_project(machine, index, *lines, more="", python=sys.executable):
    """With a uv.lock, so that it gets a .venv."""
    machine.variables |= {"UV_DEFAULT_INDEX": index.url, "UV_PYTHON": python}
    machine.variables["UV_PYTHON_DOWNLOADS"] = "never"
    table = '[project]\nname = "paper"\nversion = "1"\nrequires-python = ">=3.10"\n'
    table += f"dependencies = {json.dumps(lines)}\n{more}"
    folder = write(machine.home / "paper/pyproject.toml", table).parent
    run_uv(machine, "lock", cwd=folder)
    return folder


def run_uv(machine, *words, **more):
    return machine.call([uv.find_uv_bin(), *words], **more)


def by_hand(machine, prefix, *words):
    run_uv(machine, "pip", *words, "--python", prefix / "bin/python")


def imported(machine, prefix, name, what="version"):
    return machine.call(
        [prefix / "bin/python", "-Bc", f"import {name}; print({name}.{what})"]
    ).out.strip()


def publish_module(channel, name, version, code="", depends=(), requires=""):
    """A conda package that pip sees too."""
    module, site = name.removesuffix("-base"), f"lib/python{PYTHON}/site-packages"
    info = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {module}\nVersion: {version}\n{requires}"
    files = {
        f"{module}/__init__.py": f"version = '{version}'\n{code}",
        f"{info}/METADATA": metadata,
        f"{info}/INSTALLER": "conda",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    files = {f"{site}/{path}": text for path, text in files.items()}
    small_packages.publish(channel, name, version, files, ["python", *depends])
