"""Small wheels in an index on loopback, and a conda Python that installs in no time."""

import hashlib
import io
import json
import re
import ssl
import sys
import threading
import zipfile
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pip

from tests.support.small_packages import publish
from tests.support.standins import link

PYTHON = "{}.{}".format(*sys.version_info)


def wheel(name, version, requires=(), files=None, python=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [f"Requires-Python: {python}"] if python else []
    members = (files or {f"{module}/__init__.py": f"version = '{version}'"}) | {
        f"{info}/METADATA": "\n".join(metadata + [f"Requires-Dist: {r}" for r in requires]) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*members, f"{info}/RECORD"))
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in members.items():
            archive.writestr(path, text)
    return f"{module}-{version}-py3-none-any.whl", data.getvalue()


def unbuildable(name, version):
    """Sources whose metadata can be read with no build."""
    members = {
        "PKG-INFO": f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n",
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "absent"\n',
    }
    return archive_of(name, version, members)


def source_tree(name, version, first=""):
    """Files that build with no download, as an editable package too. `first` is code to run."""
    info = f"{name}-{version}.dist-info"
    backend = f"""import os, zipfile
{first}
def pack(folder, path, text):
    files = {{
        path: text,
        "{info}/METADATA": "Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n",
        "{info}/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "{info}/RECORD": "",
    }}
    files["{info}/RECORD"] = "".join(path + ",,\\n" for path in files)
    with zipfile.ZipFile(folder + "/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return "{name}-{version}-py3-none-any.whl"
def build_wheel(folder, *_, **__):
    return pack(folder, "{name}.py", open("{name}.py").read())
def build_editable(folder, *_, **__):
    return pack(folder, "{name}.pth", os.getcwd())
"""
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {
        "PKG-INFO": f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n",
        "pyproject.toml": system,
        "backend.py": backend,
        f"{name}.py": f"version = '{version}'\n",
    }


def archive_of(name, version, members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in members.items():
            archive.writestr(f"{name}-{version}/{path}", text)
    return f"{name}-{version}.zip", data.getvalue()


class WheelIndex(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _IndexHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/simple"
        self.listed, self.files, self.is_broken = {}, {}, False
        self.caching, self.asked = "no-store", []
        self.status, self.when_absent = None, 404  # the first is the answer to everything
        self.secret = ""  # must be in the address or the login of each request
        self.folder = None  # served under /tree/
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, name, version, day=None, **more):
        """With no `day`, the index gives no upload time, as many mirrors do."""
        self.add_file(name, *wheel(name, version, **more), day)
        if "python" in more:
            self.listed[name][-1]["requires-python"] = more["python"]

    def add_file(self, name, file, data, day):
        self.files[file] = data
        entry = {"filename": file, "url": f"../../files/{file}", "size": len(data)}
        entry["hashes"] = {"sha256": hashlib.sha256(data).hexdigest()}
        if day:
            entry["upload-time"] = f"{day}T12:00:00Z"
        self.listed.setdefault(name, []).append(entry)


class _IndexHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        index = self.server
        index.asked.append(self.path)
        asked = re.search(r"/(simple|files|tree)/([^?]*)", unquote(self.path))
        kind, name = (asked[1], asked[2].rstrip("/")) if asked else ("", "")
        body = index.files.get(name)
        if kind == "tree" and (index.folder / name).is_file():
            body = (index.folder / name).read_bytes()
        if kind == "simple" and name in index.listed:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": index.listed[name]}
            body = json.dumps(page).encode()
        logins = (self.headers.get(f"{to}Authorization", "") for to in ("", "Proxy-"))
        given = [b64decode(login.removeprefix("Basic ")).decode() for login in logins]
        status = 500 if index.is_broken else index.status
        if not any(index.secret in text for text in (unquote(self.path), *given)):
            status = status or 401
        body = None if status else body
        self.send_response(status or (200 if body else index.when_absent))
        self.send_header("WWW-Authenticate", 'Basic realm="lab"')
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("Cache-Control", index.caching)
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def publish_python(channel, version=f"{PYTHON}.0"):
    """This very Python, with the environment as its prefix, and this very pip.

    Under the `version` of another series, it tells that version to uv too.
    """
    real = Path(sys.executable).resolve()
    link(channel / "shared/pip", Path(pip.__file__).parent)
    site = f"lib/python{PYTHON}/site-packages"
    python = {
        "bin/python": f'#!/bin/bash\nexec -a "$0" {real} "$@"\n',
        "bin/pyvenv.cfg": f"home = {real.parent}\ninclude-system-site-packages = false\n",
        f"{site}/README.txt": "",
    }
    if not version.startswith(f"{PYTHON}."):
        python[f"{site}/version.pth"] = (
            f"import platform; platform.python_version = lambda: {version!r}; "
            f"platform.python_version_tuple = lambda: {tuple(version.split('.'))}\n"
        )
    publish(channel, "python", version, python)
    publish(channel, "pip", "25", {f"{site}/pip.pth": f"{channel}/shared\n"}, ["python"])
