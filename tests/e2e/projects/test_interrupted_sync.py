"""Signals during a real conda's work. A package's own scripts mark the moments."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import material, small_packages
from tests.support.machine import snapshot
from tests.support.small_packages import installed, project, publish
from tests.support.standins import write
from tests.support.terminal import Terminal, wait_until

# Waits once, if the test asks for that. It is slow to stop, as a long rollback is.
PAUSE = """test -e {root}/pause-{moment} || exit 0
rm {root}/pause-{moment}; echo $$ > {root}/pid; mv {root}/pid {root}/paused
trap 'sleep 3; exit 1' INT TERM
while ! test -e {root}/go-on; do sleep 0.05; done
"""


def publish_slow(machine, conda):
    channel = small_packages.channel_for(machine, material.program(conda))
    for version in "12":
        files = {f"share/slow/{version}-{number}": version for number in range(20)}
        for moment in ("pre-unlink", "post-link"):
            files[f"bin/.slow-{moment}.sh"] = PAUSE.format(root=machine.root, moment=moment)
        publish(channel, "slow", version, files, depends=[f"tool {version}"])
    return f"channels: [file://{channel}, nodefaults]"


def paused_at(machine, moment, command):
    for name in ("paused", "go-on"):
        (machine.root / name).unlink(missing_ok=True)
    write(machine.root / f"pause-{moment}", "")
    terminal = Terminal(machine, command)
    terminal.wait_for((machine.root / "paused").exists)
    return terminal


def interrupt(machine, terminal):
    terminal.ctrl_c()
    time.sleep(0.5)
    write(machine.root / "go-on", "")  # micromamba keeps the signal from its scripts
    return terminal.finish()


def packaged_files(prefix):
    names = snapshot(prefix)
    return [
        n for n in names if (prefix / n).is_file() and not n.startswith(("etc", "conda-meta/h"))
    ]


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "gone"


def paused_script(machine):
    return int((machine.root / "paused").read_text())


@pytest.mark.parametrize(
    ("conda", "moment"),
    [("conda", "pre-unlink"), material.slow("conda", "post-link"), ("micromamba", "post-link")],
)
@pytest.mark.real
def test_ctrl_c_leaves_what_conda_alone_would(machine, conda, moment):
    source = publish_slow(machine, conda)
    paper, alone = machine.envs / "paper", machine.envs / "alone"
    machine("sync", project(machine, "slow=1", more=source))
    shutil.copytree(paper, alone, symlinks=True)
    folder = project(machine, "slow=2", more=source)
    for command in (
        [material.program(conda), "install", "--yes", "--prefix", alone, "slow=2"],
        [*machine.program, "sync", folder],
    ):
        terminal = paused_at(machine, moment, command)
        code = interrupt(machine, terminal)
    assert code == 130 and b"waiting for the installer to roll back" in terminal.shown
    assert packaged_files(paper) == packaged_files(alone)
    assert machine("sync", folder, "--json").json["updated"]
    assert installed(paper) == ["slow-2-0", "tool-2-0"]


@pytest.mark.real
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_cudaenv_alone_makes_conda_roll_back(machine, number):
    source = publish_slow(machine, "conda")
    paper = machine.envs / "paper"
    machine("sync", project(machine, "slow=1", more=source))
    before = packaged_files(paper)
    write(machine.root / "pause-post-link", "")
    command = [*machine.program, "sync", project(machine, "slow=2", more=source)]
    job = subprocess.Popen(
        command, env=machine.env(), stderr=subprocess.PIPE, start_new_session=True
    )
    wait_until((machine.root / "paused").exists)
    job.send_signal(number)
    try:
        job.communicate(timeout=120)
        wait_until(lambda: packaged_files(paper) == before, 120)
    finally:
        write(machine.root / "go-on", "")
    assert packaged_files(paper) == before


def test_a_sync_that_was_cut_short_is_not_finished_when_the_file_is_changed_back(machine):
    source = publish_slow(machine, "micromamba")
    machine("sync", project(machine, "slow=1", more=source))
    before = packaged_files(machine.envs / "paper")
    folder = project(machine, "slow=2", more=source)
    terminal = paused_at(machine, "post-link", [*machine.program, "sync", folder])
    os.killpg(terminal.job.pid, signal.SIGKILL)
    write(machine.root / "go-on", "")
    terminal.finish()
    assert machine("sync", project(machine, "slow=1", more=source), "--json").json["updated"]
    assert set(packaged_files(machine.envs / "paper")) >= set(before)


@pytest.mark.parametrize("conda", [material.slow("conda"), "micromamba"])
def test_a_package_that_a_kill_left_half_removed_is_installed_again(machine, conda):
    source = publish_slow(machine, conda)
    publish(machine.root / "channel", "other")
    paper = machine.envs / "paper"
    machine("sync", project(machine, "tool=1, other", more=source))
    (paper / "share/other").unlink()  # the user's own doing
    folder = project(machine, "slow=1, other", more=source)
    terminal = paused_at(machine, "post-link", [*machine.program, "sync", folder])
    os.killpg(terminal.job.pid, signal.SIGKILL)
    write(machine.root / "go-on", "")
    terminal.finish()
    (paper / "share/tool").unlink()  # as if the kill had come while conda removed files
    assert "Installing again: tool=1=0" in machine("sync", folder).err
    assert (paper / "share/tool").exists() and not (paper / "share/other").exists()


@pytest.mark.parametrize("conda", [material.slow("conda"), "micromamba"])
def test_a_first_sync_goes_on_after_ctrl_c(machine, conda):
    folder = project(machine, "slow=1", more=publish_slow(machine, conda))
    terminal = paused_at(machine, "post-link", [*machine.program, "sync", folder])
    assert interrupt(machine, terminal) == 130
    machine("sync", folder)
    assert installed(machine.envs / "paper") == ["slow-1-0", "tool-1-0"]


@pytest.mark.real
def test_conda_follows_the_job_when_it_is_stopped_and_killed(machine):
    folder = project(machine, "slow=1", more=publish_slow(machine, "conda"))
    write(machine.root / "pause-post-link", "")
    terminal = Terminal(machine, ["bash", "--norc", "-i"])
    terminal.type(f"{machine.program[0]} sync {folder}\n")
    try:
        terminal.wait_for((machine.root / "paused").exists)
        terminal.type("\x1a")
        wait_until(lambda: state_of(paused_script(machine)) in ("T", "D"), 20)
        wait_until(lambda: b"Stopped" in terminal.shown, 20)
        terminal.type("kill -9 %1\n")
        wait_until(lambda: state_of(paused_script(machine)) in ("gone", "Z"), 20)
    finally:
        write(machine.root / "go-on", "")
        terminal.job.kill()
        terminal.finish()
    machine("sync", folder)
    assert installed(machine.envs / "paper") == ["slow-1-0", "tool-1-0"]
