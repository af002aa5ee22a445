"""The texts are those of uv 0.13, conda 26 and micromamba 2."""

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.installers import conda_messages, pip_settings, uv_messages
from cudaenv.installers.failure import Trouble

NO_SOLUTION = "error: No solution found when resolving dependencies\n  cause: Because "


@pytest.mark.parametrize(
    "text",
    [
        "numpy==1.26.0 has no wheels with a matching Python ABI tag (e.g., `cp37m`) and",
        "the current Python version (3.7.12) does not satisfy Python>=3.9,<3.13 and "
        "numpy==1.26.0 depends on Python>=3.9,<3.13, we can conclude",
        "numpy==1.26.0 requires Python >=3.9 and you require numpy==1.26.0, we can conclude",
    ],
)
def test_a_package_that_is_for_another_python(text):
    failure = uv_messages.read(NO_SOLUTION + text)
    assert (failure.packages, failure.bounds) == (("numpy",), "==1.26.0")
    assert uv_messages.mentions(failure, "numpy") and not uv_messages.mentions(failure, "num")


def test_a_failed_build_and_a_failure_that_pip_may_not_have():
    failure = uv_messages.read("error: Failed to build `pycocotools==2.0.0`\n  cause: x")
    assert (failure.trouble, failure.packages) == (Trouble.NOT_BUILT, ("pycocotools",))
    unread = 'error: Expected `--hash`, found `"--install-option=x"`: r.in:1:5'
    assert uv_messages.read(unread).trouble is Trouble.OTHER


@pytest.mark.parametrize(
    "text",
    [
        "error    libmamba Could not solve for environment specs\n"
        "    ├─ gone =* * does not exist (perhaps a typo or a missing channel);\n"
        "    └─ numpy =0.1.1 abc does not exist (perhaps a typo or a missing channel).\n",
        "PackagesNotFoundError: The following packages are not available from current channels:"
        "\n\n  - lab::gone\n  - numpy==0.1.1=abc\n\nCurrent channels:\n\n  - file:///channel\n",
    ],
)
def test_the_packages_that_no_channel_has(text):
    failure = conda_messages.read(f"Solving environment: failed\n{text}")
    assert failure.trouble is Trouble.NO_SOLUTION and failure.absent == ("gone", "numpy")


@pytest.mark.parametrize(
    ("text", "is_certificate"),
    [
        ("critical libmamba Multiple errors occurred:\n  Download error (60) SSL peer", True),
        ("CondaSSLError: Encountered an SSL error.\n\n[SSL: CERTIFICATE_VERIFY_FAILED]", True),
        ("critical libmamba Download error (6) Could not resolve hostname", False),
    ],
)
def test_a_certificate_that_is_not_trusted_is_told_from_no_network(text, is_certificate):
    assert conda_messages.read(text).is_distrusted is is_certificate


def test_a_conflict_names_the_requested_packages_and_not_their_dependencies():
    failure = conda_messages.read(
        "error    libmamba Could not solve for environment specs\n"
        "    ├─ numpy ==1.16.4 * is not installable because it requires\n"
        "    │  └─ python_abi =* *_cp36m, which does not exist (perhaps a missing channel);\n"
        "    └─ python ==3.7.3 * is not installable because it conflicts with any installable\n"
    )
    assert (failure.absent, failure.packages) == ((), ("numpy", "python"))


def test_pips_settings_have_pips_order_and_skip_a_folder_that_is_gone(tmp_path):
    settings = pip_settings.parse(
        f":env:.index-url='https://mine'\n:env:.find-links='{tmp_path} {tmp_path}/gone'\n"
        "global.index-url='https://site'\nglobal.timeout='9.5'\ninstall.no-deps='true'\n"
        "install.extra-index-url='\\nhttps://a\\nhttps://b'\ndownload.pre='true'\n"
    )
    assert settings.main_index == "https://mine" and settings.options == []
    extra = [f"--extra-index-url https://{name}" for name in "ab"]
    assert settings.lines == [*extra, f"--find-links {tmp_path}"]
    assert settings.variables == {"UV_HTTP_TIMEOUT": "9"} and settings.only_for_pip == ["no-deps"]
    with pytest.raises(CudaenvError, match="outside the environment"):
        pip_settings.parse("install.target='/elsewhere'")
