"""One HTTP request. This is the only module that imports requests, and knows its exceptions."""

import logging
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from cudaenv.system import offline
from cudaenv.system.http import errors
from cudaenv.system.http.options import Connection, Options, Page, shown

log = logging.getLogger(__name__)

_CHUNK = 1 << 20
_PAGES_AT_ONCE = 8
_CHECK_NETWORK = "Check the network. If you need a proxy, set HTTPS_PROXY."
_CHECK_PROXY = "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
_CONTINUES = "Run the command again. It continues where it stopped."
_CERTIFICATES = (
    "If your organisation has its own certificate authority, "
    "set SSL_CERT_FILE or REQUESTS_CA_BUNDLE to its certificate file."
)


class _SystemCertificates(HTTPAdapter):
    """Trusts the system's certificates and SSL_CERT_FILE, which requests alone ignores."""

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**pool, "ssl_context": self._context}


class _GuardedSession(requests.Session):
    """Checks each step of a chain of redirects before it is sent."""

    def __init__(self, address: str, options: Options) -> None:
        super().__init__()
        self.mount("https://", _SystemCertificates())
        self.hooks["response"].append(_drop_body_of_redirect)
        self._address = address
        self._options = options
        self._schemes = ["http", "https"]

    def send(self, request: requests.PreparedRequest, **kwargs: Any) -> requests.Response:
        target = urlsplit(request.url or "")
        if self._options.forbids(target.hostname or ""):
            raise errors.RedirectError(
                f"{self._address} leads to {target.hostname}, "
                "which is not contacted while a mirror is set",
                "Put the file itself on the mirror.",
            )
        if target.scheme not in self._schemes:
            raise errors.RedirectError(
                f"{self._address} redirects to an address that starts with {target.scheme}:, "
                "which is not secure",
                "If your network asks you to log in, do that in a browser and try again.",
            )
        if target.scheme == "https":
            self._schemes = ["https"]
        return super().send(request, **kwargs)


def _drop_body_of_redirect(response: requests.Response, **_: Any) -> None:
    """requests would read all of it into memory."""
    if response.is_redirect:
        response.close()


class Reply:
    """The body of an answer, from `start` on. `start` is None if the range cannot be used."""

    def __init__(self, response: requests.Response, address: str, options: Options) -> None:
        self._response = response
        self._address = address
        self._options = options
        self.start: int | None = 0
        self.total: int | None = response.raw.length_remaining  # of the whole file
        if response.status_code != 200:
            stated = response.headers.get("Content-Range", "")
            match = re.fullmatch(r"bytes (\d{1,18})-\d+/(?:(\d{1,18})|\*)", stated)
            self.start = int(match[1]) if match else None
            self.total = int(match[2]) if match and match[2] else None

    def read(self) -> bytes:
        """What has arrived, or nothing at the end. Some servers call a .tgz "gzip-encoded",
        so the bytes are never decoded."""
        try:
            return bytes(self._response.raw.read1(_CHUNK, decode_content=False))
        except urllib3.exceptions.ReadTimeoutError as error:
            raise _stalled(self._address, self._options) from error
        except urllib3.exceptions.HTTPError as error:
            raise dropped(self._address) from error

    def interrupt(self) -> None:
        """Ends a `read` that waits in another thread."""
        with suppress(ValueError, RuntimeError, OSError):  # it has ended already
            self._response.raw.shutdown()


@contextmanager
def get(url: str, start: int, options: Options) -> Iterator[Reply]:
    """Asks for the bytes from `start` on. The server may send the whole file instead."""
    address, login = shown(url), _login_in(url)
    headers = {"Accept-Encoding": "identity", "User-Agent": "cudaenv"}
    if start:
        headers["Range"] = f"bytes={start}-"
    _check_online(address)
    log.debug("GET %s from byte %d", address, start)
    with _GuardedSession(address, options) as session:
        try:
            response = session.get(
                address, headers=headers, auth=login, stream=True, timeout=options.stall_seconds
            )
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            # The cause may quote the address of a proxy, with its password.
            raise _explain(error, address, options) from None
        with response:
            if response.status_code != 200 and not (start and response.status_code in (206, 416)):
                raise _refusal(response.status_code, address)
            yield Reply(response, address, options)


class IndexClient:
    """Asks package indexes as pip would, and keeps its connections open."""

    def __init__(self, connection: Connection, options: Options) -> None:
        self._connection = connection
        self._options = options
        self._session = requests.Session()
        if connection.is_verified:
            self._session.mount("https://", _SystemCertificates())
        else:  # the user has named the host as trusted
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    def close(self) -> None:
        self._session.close()

    def page(self, url: str, headers: Mapping[str, str] | None = None, most_bytes: int = 0) -> Page:
        """With `most_bytes` the body is read too, and a longer one is refused."""
        address, connection = re.sub("//[^/]*@", "//", url, count=1), self._connection
        _check_online(address)
        try:
            with self._session.get(
                address,
                headers=headers,
                auth=_login_in(url),
                stream=True,
                timeout=self._options.stall_seconds,
                verify=connection.is_verified and (connection.authorities or True),
                cert=connection.own_certificate or None,
                proxies=dict.fromkeys(
                    ("http", "https") if connection.proxy else (), connection.proxy
                ),
            ) as response:
                body = b""
                if most_bytes and response.ok:
                    is_long = (response.raw.length_remaining or 0) > most_bytes
                    body = b"" if is_long else response.raw.read(most_bytes + 1, True)
                    if is_long or len(body) > most_bytes:
                        raise errors.TooLargeError(f"{address} is larger than {most_bytes} bytes")
                return Page(response.status_code, response.url, response.headers, body)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _explain(error, address, self._options) from None


def statuses(urls: Sequence[str], connection: Connection) -> list[int]:
    """What a server answers for each of its pages."""
    with (
        closing(IndexClient(connection, Options())) as client,
        ThreadPoolExecutor(_PAGES_AT_ONCE) as pool,
    ):
        # One alone first, so that a server that is down costs one time limit.
        return [page.status for page in (client.page(urls[0]), *pool.map(client.page, urls[1:]))]


def _check_online(address: str) -> None:
    if offline.is_on():
        raise errors.DownloadError(f"{address} is not asked for, because of --offline")


def _login_in(url: str) -> Any:
    """Given apart from the URL, the password is in no exception and in no library's log."""
    parts = urlsplit(url)
    if not parts.username and not parts.password:
        return None
    return _as_bytes(parts.username or ""), _as_bytes(parts.password or "")


def _as_bytes(quoted: str) -> Any:
    """requests encodes text as Latin-1, which not every password fits."""
    return unquote_to_bytes(quoted)


def dropped(address: str) -> errors.DroppedError:
    return errors.DroppedError(f"the connection was closed before the end of {address}", _CONTINUES)


def _stalled(address: str, options: Options) -> errors.StalledError:
    return errors.StalledError(
        f"the download of {address} stalled: nothing came for {options.stall_seconds:g} seconds",
        _CONTINUES,
    )


def _refusal(status: int, address: str) -> errors.DownloadError:
    if status in (404, 410):
        return errors.NotFoundError(f"{address} was not found (HTTP {status})")
    if status == 407:
        return errors.AccessDeniedError(
            f"the proxy wants a user name and a password for {address} (HTTP 407)", _CHECK_PROXY
        )
    if status in (401, 403):
        return errors.AccessDeniedError(
            f"access to {address} was denied (HTTP {status})",
            "The server may want a login, or may not serve your network.",
        )
    if status in (408, 429) or status >= 500:
        return errors.ServerError(
            f"the server failed to send {address} (HTTP {status})", "Try again later."
        )
    return errors.DownloadError(f"the server did not send {address} (HTTP {status})")


def _reason(error: BaseException) -> str:
    """The words of the innermost cause, such as "Connection refused"."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    words = getattr(error, "verify_message", None) or getattr(error, "strerror", None)
    return str(words or error)


def _explain(error: Exception, address: str, options: Options) -> errors.DownloadError:
    kinds, host = requests.exceptions, urlsplit(address).netloc
    if isinstance(error, kinds.TooManyRedirects):
        return errors.RedirectError(f"{address} redirects without end")
    if isinstance(error, kinds.ProxyError):
        return errors.UnreachableError(
            f"cannot reach {host} through the proxy: {_reason(error)}", _CHECK_PROXY
        )
    if isinstance(error, kinds.SSLError):
        if "UNEXPECTED_EOF" in str(error):
            return dropped(address)
        return errors.CertificateError(
            f"cannot make a secure connection to {host}: {_reason(error)}", _CERTIFICATES
        )
    if isinstance(error, kinds.ReadTimeout):
        return _stalled(address, options)
    if isinstance(error, kinds.ConnectionError):
        if isinstance(error.args[0], urllib3.exceptions.ProtocolError):
            return dropped(address)
        return errors.UnreachableError(f"cannot reach {host}: {_reason(error)}", _CHECK_NETWORK)
    if type(error) is OSError:  # how requests reports a certificate file that is missing
        return errors.CertificateError(str(error), "Check REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE.")
    return errors.DownloadError(
        f"cannot ask for {address}: the address of the proxy or of a redirect cannot be used",
        _CHECK_PROXY,
    )
