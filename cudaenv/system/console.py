"""How the lower layers talk to the user, without printing or prompting themselves."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

Progress = Callable[[str, int, int | None], None]  # a name, the bytes done, the bytes in all


class Console(NamedTuple):
    report: Callable[[str], None]
    confirm: Callable[[str], bool]  # --yes answers this
    ask: Callable[[str], bool] = lambda question: False  # only a person at a terminal answers this
    accepts_eula: bool = False  # --accept-eula was given
    # Takes a verb such as "Unpacking", and shows a bar for each name while the block runs.
    bars: Callable[[str], AbstractContextManager[Progress]] = lambda verb: nullcontext(
        lambda name, done, total: None
    )
    # Shows one line, and at a terminal that work goes on, while the block runs.
    working: Callable[[str], AbstractContextManager[None]] = lambda text: nullcontext()
    assumes_yes: bool = False  # --yes was given
