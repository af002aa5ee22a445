"""The indexes that uv's and Poetry's files declare. pip's lines cannot say how these are used."""

import os
import re
from enum import Enum
from typing import NamedTuple
from urllib.parse import quote

VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")  # as pip and uv expand it
# ssh's `git@` is a user that everybody shares. Any other may be a token.
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/@\s]*@")
_LOGIN_VARIABLES = ("UV_INDEX_{}_{}", "POETRY_HTTP_BASIC_{}_{}")


class IndexUse(Enum):
    """The values are uv's strategies, with the strictest first."""

    FIRST = "first-index"  # a name that it has is taken from no other index
    PREFERRED = "unsafe-first-match"  # others serve only where it has no release that fits
    EXTRA = "unsafe-best-match"  # as for pip, the best release of all indexes is taken
    MAIN = "main"
    ONE_PACKAGE = "one package"


class Index(NamedTuple):
    url: str
    use: IndexUse
    name: str = ""  # by which variables give its user and password
    is_flat: bool = False
    package: str = ""  # the one that comes from here alone

    @property
    def is_main(self) -> bool:
        return self.use is IndexUse.MAIN

    @property
    def is_exclusive(self) -> bool:
        """Whether it keeps a package from other indexes, which pip cannot do."""
        return self.use not in (IndexUse.EXTRA, IndexUse.MAIN)

    def serves(self, name: str) -> bool:
        return self.package in ("", name)

    @property
    def with_login(self) -> str:
        key = re.sub(r"\W", "_", self.name).upper()
        for form in _LOGIN_VARIABLES:
            login = [os.environ.get(form.format(key, p), "") for p in ("USERNAME", "PASSWORD")]
            if any(login) and not has_login(self.url):
                quoted = ":".join(quote(os.fsencode(part), safe="") for part in login)
                return self.url.replace("://", f"://{quoted}@", 1)
        return self.url

    @property
    def flag(self) -> str:
        flag = "--index-url" if self.use is IndexUse.MAIN else "--extra-index-url"
        return "--find-links" if self.is_flat else flag

    @property
    def line(self) -> str:
        return " ".join([self.flag, *self.with_login.split()])


def has_login(url: str) -> bool:
    return re.search(r"://[^/]*@", url) is not None


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def expanded(text: str) -> str:
    return VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], text)
