"""An index on loopback in the shape of PyTorch's, and a proxy that lets nothing out."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from tests.support.small_wheels import wheel

HOST = "https://download.pytorch.org"
COPIED = "2023-10-06"  # the upload time of every file that is older
# The day, the build that the default index has, and the other builds.
RELEASES = {
    "1.7.0": ("2020-10-27", "cu102", "cpu cu101 cu110"),
    "1.7.1": ("2020-12-10", "cu102", "cpu cu101 cu110 rocm3.8"),
    "1.8.0": ("2021-03-04", "cu102", "cpu cu111 rocm4.0.1"),
    "1.11.0": ("2022-03-10", "cu102", "cpu cu113"),
    "1.12.1": ("2022-08-05", "cu102", "cpu cu113 cu116 rocm5.1.1"),
    "2.0.1": ("2023-05-08", "cu117", "cpu cu118 rocm5.4.2"),
    "2.3.1": ("2024-06-05", "cu121", "cpu cu118 rocm6.0"),
    "2.7.1": ("2025-06-04", "cu126", "cpu cu118 cu128"),
    "2.8.0": ("2025-08-06", "cu128", "cpu cu126"),
}
LAST_ON_FLAT_PAGE = "2024-06-05"
STALE = {"numpy": "1.24.1", "typing-extensions": "4.4.0"}  # copies of ordinary packages
MODULE = """
class FloatTensor(list):
    def mm(self, other):
        columns = list(zip(*other))
        return FloatTensor([sum(a * b for a, b in zip(r, c)) for c in columns] for r in self)
    def numpy(self):
        return self
    def tolist(self):
        return list(self)
from . import version
"""


def torch_wheel(version, build):
    cuda = f"{build[2:-1]}.{build[-1]}" if build.startswith("cu") else None
    facts = f"__version__ = {version!r}\ncuda = {cuda!r}\n"
    files = {"torch/__init__.py": MODULE, "torch/version.py": facts}
    return wheel("torch", version, ["typing-extensions"], files)


def add_default_builds(index):
    """What the default index has: one build of each release, with no local version."""
    for release, (day, build, _) in RELEASES.items():
        index.add_file("torch", *torch_wheel(release, build), day)


class _Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url, self.asked = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class TorchIndex(_Server):
    """Serves /whl/BUILD/NAME/ and /whl/torch_stable.html.

    A mirror gives no upload times, and answers 403 for the names that it lacks.
    """

    def __init__(self, is_mirror=False):
        self.is_mirror, self.files, self.pages = is_mirror, {}, {}
        for release, (day, default, others) in RELEASES.items():
            for build in (default, *others.split()):
                is_plain = build == default and day <= LAST_ON_FLAT_PAGE
                file = torch_wheel(release if is_plain else f"{release}+{build}", build)
                self._add(build, "torch", *file, day)
                if day <= LAST_ON_FLAT_PAGE:
                    self._link("/whl/torch_stable.html", f"{build}/{quote(file[0])}", file[0])
        builds = [page.split("/")[2] for page in self.pages if page.endswith("/torch/")]
        for name, version in STALE.items():
            file = wheel(name, version)
            for build in builds:
                self._add(build, name, *file, COPIED)
        super().__init__(_TorchHandler)

    def _add(self, build, name, file, data, day):
        path = f"/whl/{build}/{file}"
        self.files[path] = data
        time = "" if self.is_mirror else f' data-upload-time="{max(day, COPIED)}T12:00:00Z"'
        address = f"{quote(path)}#sha256={hashlib.sha256(data).hexdigest()}"
        self._link(f"/whl/{build}/{name}/", address, file, time)

    def _link(self, page, address, file, more=""):
        self.pages.setdefault(page, []).append(f'<a href="{address}"{more}>{file}</a><br/>')

    def sha256(self, build, version):
        data = self.files[f"/whl/{build}/torch-{version}-py3-none-any.whl"]
        return hashlib.sha256(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", kind="text/html"):
        self.server.asked.append(self.path)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _TorchHandler(_Handler):
    def do_GET(self):
        # As for S3, a bare + in an address is a space.
        index, path = self.server, unquote(self.path.replace("+", " "))
        links = index.pages.get(path) or index.pages.get(f"{path}/")
        if folder := re.fullmatch(r"(/whl/[^/]+)/?", path):
            names = [p.split("/")[3] for p in index.pages if p.startswith(f"{folder[1]}/")]
            links = links or [f'<a href="{name}/">{name}</a><br/>' for name in names]
        if path in index.files:
            self.answer(200, index.files[path], "binary/octet-stream")
        elif links:
            page = "\n".join(["<!DOCTYPE html>\n<html><body>", *links, "</body></html>"])
            self.answer(200, page.encode())
        else:
            self.answer(403 if index.is_mirror else 404)

    do_HEAD = do_GET


class ClosedProxy(_Server):
    """Notes each address that is asked for, and refuses it."""

    def __init__(self):
        super().__init__(_ProxyHandler)

    def guard(self, machine):
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            machine.variables |= {name: self.url, name.lower(): self.url}
        machine.variables |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        return machine


class _ProxyHandler(_Handler):
    def do_CONNECT(self):
        self.answer(403)

    do_GET = do_HEAD = do_CONNECT
