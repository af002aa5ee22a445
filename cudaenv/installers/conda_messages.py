"""What conda, mamba and micromamba say when they fail."""

import re

from cudaenv.installers.failure import Failure, Stage, Trouble

_NAME = r"(?:\S+::)?([\w.+-]+)"
_NOT_FOUND = re.compile(r"(?s)not available from current channels:\n(.*?)(?:Current channels|\Z)")
_TOP_OF_TREE = rf"(?m)^ {{0,4}}[├└]─ {_NAME}"
_START = re.compile(r"(?m)^(?:error |critical |\w*Error\b|Unavailable\w+|.*Could not solve)")
_LIBMAMBA_FRAME = re.compile(r"(?m)^\w+ +libmamba Could not solve for environment specs$")
_NO_SOLUTION = re.compile(r"Could not solve|Unsatisfiable|PackagesNotFound|ResolvePackageNotFound")
_CERTIFICATE = re.compile(r"CERTIFICATE_VERIFY_FAILED|Download error \(60\)")


def read(output: str) -> Failure:
    """Its `packages` are those that were asked for and conflict. Their dependencies are not."""
    start = _START.search(output)
    reason = output[start.start() :] if start else output
    absent = re.findall(rf"{_TOP_OF_TREE}[^\n]* does not exist", reason)
    absent += re.findall(rf"nothing provides requested {_NAME}", reason)
    for block in _NOT_FOUND.findall(reason):
        absent += re.findall(rf"(?m)^ +- {_NAME}", block)
    named = re.findall(_TOP_OF_TREE, reason) + re.findall(r"Package (\S+) conflicts for", reason)
    return Failure(
        Stage.CONDA,
        Trouble.NO_SOLUTION if _NO_SOLUTION.search(reason) else Trouble.OTHER,
        _LIBMAMBA_FRAME.sub("", reason).strip("\n"),
        packages=tuple(name for name in dict.fromkeys(named) if name not in absent),
        absent=tuple(dict.fromkeys(absent)),
        is_distrusted=_CERTIFICATE.search(reason) is not None,
    )
