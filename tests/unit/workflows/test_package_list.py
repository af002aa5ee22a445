import json

import pytest

from cudaenv.projects import project
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.workflows import package_list, pip_stages
from tests.support.standins import write

COMMIT = "a" * 40
VCS = {"vcs": "git", "commit_id": COMMIT}


@pytest.mark.parametrize(
    ("origin", "pins"),
    [
        (None, ["it==1.0"]),
        (
            {"url": "https://me:token@lab/it.git", "vcs_info": VCS},
            [f"it @ git+https://lab/it.git@{COMMIT}"],
        ),
        (
            {"url": "ssh://git@lab/it.git", "vcs_info": VCS},
            [f"it @ git+ssh://git@lab/it.git@{COMMIT}"],
        ),
        ({"url": "https://lab/it.whl?token=1", "archive_info": {}}, ["it @ https://lab/it.whl"]),
        ({"url": "file:///home/me/it", "dir_info": {}}, []),
        ({"url": "file:///home/me/it", "vcs_info": VCS}, []),
    ],
)
def test_a_pin_has_no_credential_and_no_local_path(tmp_path, origin, pins):
    info = write(tmp_path / "lib/python3.9/site-packages/it-1.0.dist-info/METADATA", "").parent
    if origin:
        write(info / "direct_url.json", json.dumps(origin))
    assert list(package_list.pip_pins(tmp_path)) == pins


def test_condas_package_is_not_also_pips(tmp_path):
    name = "lib/python3.9/site-packages/it-1.0.dist-info/INSTALLER"
    write(tmp_path / name, "pip")
    write(tmp_path / "conda-meta/it-1.0-0.json", json.dumps({"files": [name]}))
    assert (package_list.conda_pins(tmp_path), package_list.pip_pins(tmp_path)) == (
        ("it=1.0=0",),
        (),
    )


def test_a_locked_repository_keeps_the_credentials_of_its_line(tmp_path):
    lines = "git+https://${TOKEN}@lab/it.git@main#egg=it\nnumpy\nflash-attn\n"
    found = project.read(write(tmp_path / "requirements.txt", lines).parent)
    pins = (f"it @ git+https://lab/it.git@{COMMIT}", "numpy==1.0", "flash-attn==2.0", "six==1")
    stages = pip_stages.stages_of(found, LockedPackages(None, None, "", "", pip=pins))
    assert stages.first == [
        f"git+https://${{TOKEN}}@lab/it.git@{COMMIT}#egg=it",
        "numpy==1.0",
        "six==1",
    ]
    assert [package.name for package in stages.builds] == ["flash-attn"]
