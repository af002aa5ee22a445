"""A line for pip as its writer meant it, where pip cannot install it as it stands."""

import os
import re
from urllib.parse import unquote

from cudaenv.catalog import import_names, standard_library
from cudaenv.names import normalised

_NAME = r"[A-Za-z0-9][\w.-]*"
_PLAIN = re.compile(rf"({_NAME}) *((?:[<>=!~]=?[^;@]*)?)")
_CONDAS_FORM = re.compile(rf"({_NAME})=(\d[\w.]*)(=\w[\w.]*)?")
# `pip freeze` shows the folder in which conda's package was built.
_BUILT_BY_CONDA = re.compile(
    rf"({_NAME}) *@ *file://(?=\S*(?:/work\b|/croot/|/conda-bld/|/feedstock_root/|/ci\w*/))(\S+)"
)
_NO_VERSION = re.compile(rf"({_NAME}(?:\[[\w,-]*\])?) *[>=]= *(?:version|latest|[xX](?:\.[xX])*)")
_WHEEL_VERSION = re.compile(r"/[\w.]+-(\d[^-/]*)-[^/]*\.whl")


def for_pip(text: str) -> str:
    """The same text for any other line. Empty for one that is left out."""
    if (built := _BUILT_BY_CONDA.fullmatch(text)) and not os.path.exists(unquote(built[2])):
        version = _WHEEL_VERSION.search(built[2])
        text = built[1] + (f"=={version[1]}" if version else "")
    elif of_conda := _CONDAS_FORM.fullmatch(text):
        text = f"{of_conda[1]}=={of_conda[2]}{'.*' if of_conda[2].count('.') < 2 else ''}"
    elif unfilled := _NO_VERSION.fullmatch(text):
        text = unfilled[1]
    plain = _PLAIN.fullmatch(text)
    if plain is None or "--" in text:
        return text
    if meant := import_names.meant_by(normalised(plain[1])):
        return meant.package and meant.package + (plain[2] if meant.keeps_versions else "")
    return "" if standard_library.is_in_every_python(plain[1]) else text
