"""Finds an index that refuses us. pip and uv would go on, and take its packages from another."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from cudaenv.environments.indexes import Index, IndexUse, expanded, has_login
from cudaenv.errors import CudaenvError
from cudaenv.installers.pip_settings import PipSettings
from cudaenv.system.http import errors

_FOUND, _NOT_FOUND, _FORBIDDEN, _FIRST_SERVER_ERROR = 200, 404, 403, 500
_NEEDS_LOGIN = (401, 407, 511)
_NO_SUCH_PACKAGE = "cudaenv-no-such-package"
_USUAL_PAGES = ("", "torch")
_RISK = "Another index may have other code under the same names, so it is not skipped."


class Refused(NamedTuple):
    name: str  # of a package
    status: int


@dataclass
class IndexAccess:
    trusted_hosts: set[str] = field(default_factory=set)  # those that the project names
    _answers: dict[str, dict[str, int]] = field(default_factory=dict)  # by index and page

    def refusal_of(
        self, index: Index, names: Collection[str], settings: PipSettings
    ) -> Refused | None:
        url = expanded(index.with_login)
        names = [name for name in names if index.serves(name)]
        pages = [""] if index.is_flat and names else sorted(names)
        answers = self._answers.setdefault(url, {})
        pages = [page for page in pages if page not in answers]
        if not pages or not url.startswith(("http://", "https://")):
            return None
        may_be_down = index.use is IndexUse.EXTRA and not has_login(url)
        try:
            answers |= self._statuses(index, pages, settings)
            page = self._refused_page(index, answers, settings)
        except errors.DownloadError as error:
            if may_be_down and not isinstance(error, errors.CertificateError):
                return None
            raise CudaenvError(error.message, f"{_RISK}\n{error.hint}") from None
        if min(answers.values()) >= _FIRST_SERVER_ERROR and not may_be_down:
            problem = f"the index {index.url} is down (HTTP {min(answers.values())})"
            raise CudaenvError(problem, f"{_RISK}\nTry again later.")
        return None if page is None else Refused(page or names[0], answers[page])

    def _refused_page(
        self, index: Index, answers: dict[str, int], settings: PipSettings
    ) -> str | None:
        by_status = {status: page for page, status in answers.items()}
        for status in _NEEDS_LOGIN:
            if status in by_status:
                return by_status[status]
        if _FORBIDDEN not in by_status or index.is_flat:
            return by_status.get(_FORBIDDEN)
        # A store of files, such as PyTorch's index, serves some pages and forbids all the others.
        more = self._statuses(index, [_NO_SUCH_PACKAGE, *_USUAL_PAGES], settings)
        serves_some = _FOUND in (*by_status, *more.values())
        is_such_store = serves_some and more[_NO_SUCH_PACKAGE] == _FORBIDDEN
        return None if is_such_store and _NOT_FOUND not in by_status else by_status[_FORBIDDEN]

    def _statuses(self, index: Index, pages: list[str], settings: PipSettings) -> dict[str, int]:
        from cudaenv.system.http import client

        address = urlsplit(expanded(index.with_login))
        paths = [f"{address.path.rstrip('/')}/{page}{page and '/'}" for page in pages]
        urls = [address._replace(path=address.path if index.is_flat else p).geturl() for p in paths]
        connection = settings.connection(address.geturl(), self.trusted_hosts)
        return dict(zip(pages, client.statuses(urls, connection), strict=True))


def refusal(address: str, reason: str) -> CudaenvError:
    return CudaenvError(
        f"{f'the index {address}' if address else 'an index'} refused access ({reason})",
        f"{_RISK}\nGive a valid login in ~/.netrc or in its address. "
        "If the project does not need it, remove its line or setting.",
    )
