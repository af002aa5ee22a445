"""`--offline`. It holds for all the downloads and installers of this process."""

from collections.abc import Iterable

from cudaenv.errors import CudaenvError
from cudaenv.listing import first_of

_FOR_INSTALLERS = {"CONDA_OFFLINE": "true", "MAMBA_OFFLINE": "true", "UV_OFFLINE": "1"}
_SHOWN = 30
_is_on = False


def begin() -> None:
    global _is_on
    _is_on = True


def is_on() -> bool:
    return _is_on


def variables() -> dict[str, str]:
    return _FOR_INSTALLERS if _is_on else {}


class NotCachedError(CudaenvError):
    def __init__(self, where: str, missing: Iterable[object]) -> None:
        advice = (
            "To fill the caches, run the command once without --offline, where there is a network."
        )
        lines = [f"  {each}" for each in first_of(missing, _SHOWN)]
        super().__init__(
            f"--offline is given, and {where} lacks these:", "\n".join([*lines, advice])
        )
