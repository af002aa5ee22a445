"""Small conda packages in a channel in a folder, so that a real conda is quick."""

import hashlib
import io
import json
import tarfile

from tests.support.standins import write


def publish(channel, name, version="1", files=None, depends=(), build="0", number=0, sha256=True):
    """Without `sha256` the channel states only an MD5, as old ones do."""
    record = {
        "name": name,
        "version": version,
        "build": build,
        "build_number": number,
        "depends": list(depends),
        "subdir": "linux-64",
    }
    files = files or {f"share/{name}": version}
    members = files | {"info/index.json": json.dumps(record), "info/files": "\n".join(files)}
    package = write(channel / f"linux-64/{name}-{version}-{build}.tar.bz2", "")
    with tarfile.open(package, "w:bz2") as tar:
        for path, text in members.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    data = package.read_bytes()
    index = channel / "linux-64/repodata.json"
    listed = json.loads(index.read_text())["packages"] if index.exists() else {}
    listed[package.name] = record | {"md5": hashlib.md5(data).hexdigest(), "size": len(data)}
    if sha256:
        listed[package.name]["sha256"] = hashlib.sha256(data).hexdigest()
    write(index, json.dumps({"packages": listed}))
    write(channel / "noarch/repodata.json", '{"packages": {}}')


def channel_for(machine, program=None):
    """The machine's only channel, which has `tool` 1 and 2."""
    machine.use_conda(program)
    channel = machine.root / "channel"
    for version in "12":
        publish(channel, "tool", version)
    write(machine.home / ".condarc", f"channels: [file://{channel}]\n")
    machine.variables["CONDA_PKGS_DIRS"] = machine.root / "pkgs"
    return channel


def project(machine, dependencies="tool=1", name="paper", more=""):
    text = f"name: {name}\ndependencies: [{dependencies}]\n{more}"
    return write(machine.home / "project/environment.yml", text).parent


def installed(prefix):
    return sorted(path.stem for path in prefix.glob("conda-meta/*.json"))
