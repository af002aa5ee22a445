"""The manual says what the product does."""

import re
import sys

from cudaenv.catalog import error_messages
from cudaenv.cli import app
from cudaenv.doctor.findings import FindingId
from tests.support import material, shells
from tests.support.machine import REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("docs/**/*.md")]
PAGES += REPOSITORY.glob("env*/*/*.md")


def source(folder):
    return "".join(path.read_text() for path in (REPOSITORY / folder).rglob("*.py"))


def test_the_readmes_commands_run(lab):
    """Those of `sync` need large downloads, so tests/real runs them."""
    install, example, _ = re.findall(r"(?s)```sh\n(.*?)```", PAGES[0].read_text())
    (lab.root / "bin/cudaenv").unlink()
    path = f"{lab.home}/.local/bin:{lab.variables['PATH']}"
    lines = [shells.hook(lab, "conda", "bash"), f'pipx() {{ {sys.executable} -m pipx "$@"; }}']
    variables = material.conda_variables() | {"PATH": path}
    said = lab.paste("\n".join([*lines, install, example]), cwd=REPOSITORY, env=variables).out
    assert "release 8.0" in said and "checks passed" in said


def test_every_finding_is_listed_and_none_is_invented():
    code = source("cudaenv/doctor") + source("cudaenv/workflows")
    made = {FindingId[name].value for name in re.findall(r"FindingId\.([A-Z_]+)", code)}
    made |= {id_ for message in error_messages.known() for id_ in (message.id, *message.also)}
    assert made == {id_.value for id_ in FindingId}
    first_cells = re.findall(
        r"(?m)^\| (`.*?) \|", (REPOSITORY / "docs/reference/doctor.md").read_text()
    )
    listed = set(re.findall(r"`([a-z]+-[a-z-]+)`", " ".join(first_cells)))
    assert made == listed


def test_commands_and_options_in_the_docs_exist():
    from typer.main import get_command

    commands = get_command(app.build()).commands
    for page in PAGES:
        for name, rest in re.findall(r"(?m)(?:^ *|`)cudaenv ([a-z]+)( [^`#\n]*)", page.read_text()):
            if name in commands:
                known = {option for p in commands[name].params for option in p.opts}
                assert set(re.findall(r" (--[a-z-]+)", rest.partition(" -- ")[0])) <= known, page


def test_every_variable_is_documented():
    read = set(re.findall(r'"(CUDAENV_[A-Z_]+)"', source("cudaenv")))
    reference = "".join(page.read_text() for page in REPOSITORY.glob("docs/reference/*.md"))
    assert read <= set(re.findall(r"CUDAENV_\w+", reference))


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], page


def test_the_docs_say_that_conda_has_an_option_for_a_date():
    page = (REPOSITORY / "docs/reference/sync.md").read_text()
    row = next(line for line in page.splitlines() if line.startswith("| conda | "))
    assert "`--exclude-newer`" in row and "no such option" not in row
