"""Real sshd and real Slurm, on loopback. A node's own mounts make it different."""

import os
import shlex
import socket
import subprocess
import time

import pytest

from tests.support import hosts, material
from tests.support.standins import write

pytestmark = pytest.mark.real

OF_NODES_THAT_ANSWER = {
    "node-differs": "node3: driver 470.82.01, but the others have 535.104.05",
    "component-missing": "node3: CUDA 8.0.61 and cuDNN 6.0.21 are no longer there",
    "gpu-too-new": "every node: tensorflow-gpu 1.4.0 is too old for NVIDIA A100, which needs "
    "CUDA 11.0 or later: its cuBLAS and cuDNN fail, or give wrong results",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(ready):
    for _ in range(300):
        if ready():
            return
        time.sleep(0.2)
    pytest.fail("a server did not start")


@pytest.fixture
def start(lab):
    """Starts a server. On the odd node the toolkit is not mounted and the driver is older."""
    material.needs_root()
    lab("bind", "tf14")
    lab.variables |= hosts.running(lab.root / "host") | {"CUDAENV_HOST_ROOT": lab.root / "host"}
    hosts.running(lab.root / "old", "470.82.01")
    children = []

    def run(command, is_odd=False):
        mounts = f"mount -t tmpfs none {lab.local} && mount --bind {lab.root}/old {lab.root}/host"
        wrapper = ["unshare", "-m", "sh", "-c", f'{mounts} && exec "$@"', "-"] * is_odd
        children.append(subprocess.Popen([*wrapper, *map(str, command)], env=lab.env()))

    yield run
    for child in reversed(children):
        child.terminate()
        child.wait()


def messages(result):
    return {f["id"]: f["message"] for f in result.json["findings"]}


def test_over_real_ssh(lab, start):
    key, banner = lab.root / "key", write(lab.root / "banner", "Authorised users only {\n")
    lab.call(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", key])
    os.makedirs("/run/sshd", exist_ok=True)
    ports = {f"node{number}": free_port() for number in (1, 2, 3, 4)}
    settings = " ".join(f"{name}={value}" for name, value in lab.env().items() if name != "PATH")
    for name in ("node1", "node2", "node3"):
        options = (
            f"ListenAddress 127.0.0.1:{ports[name]}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
        )
        options += f"StrictModes no\nPidFile none\nBanner {banner}\nSetEnv {settings}\n"
        start([material.tool("sshd"), "-D", "-f", write(lab.root / name, options)], name == "node3")
    config = "".join(f"Host {name}\n Port {port}\n" for name, port in ports.items())
    config += f"Host *\n HostName 127.0.0.1\n IdentityFile {key}\n StrictHostKeyChecking no\n"
    write(lab.root / "ssh_config", f"{config} UserKnownHostsFile /dev/null\n")
    ssh = ["ssh", "-F", str(lab.root / "ssh_config")]
    until(lambda: lab.call([*ssh, "node3", "true"], code=None).code == 0)
    arguments = ["doctor", "tf14", "--hosts", "node[1-4]"]
    variables = {"CUDAENV_SSH": shlex.join(ssh)}
    print(lab(*arguments, env=variables, code=1).out)
    assert messages(lab(*arguments, "--json", env=variables, code=1)) == {
        **OF_NODES_THAT_ANSWER,
        "node-down": "node4: it could not be examined",
    }


def test_under_real_slurm(lab, start):
    folder, host = lab.root / "slurm", socket.gethostname().partition(".")[0]
    key = write(folder / "munge.key", os.urandom(64).hex(), 0o600)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("pid", "log", "seed")]
    start([material.tool("munged"), "-Ff", f"--key-file={key}", f"--socket={folder}/munge", *files])
    lines = [
        f"ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={free_port()}",
        f"AuthInfo=socket={folder}/munge\nSlurmUser=root\nStateSaveLocation={folder}",
        f"SlurmdSpoolDir={folder}/%n\nSlurmctldPidFile={folder}/pid\nSlurmdPidFile={folder}/%n.pid",
        f"SlurmctldLogFile={folder}/log\nSlurmdLogFile={folder}/%n.log\nMpiDefault=none",
        "ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nJobAcctGatherType=jobacct_gather/none",
        "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmdParameters=config_overrides",
        *(
            f"NodeName=node{n} NodeAddr=127.0.0.1 NodeHostname={host} Port={free_port()}"
            for n in "1234"
        ),
        "PartitionName=all Nodes=ALL Default=YES\n",
    ]
    lab.variables["SLURM_CONF"] = write(folder / "slurm.conf", "\n".join(lines))
    until((folder / "munge").exists)
    start([material.tool("slurmctld"), "-D"])
    for number in "123":
        (folder / f"node{number}").mkdir()
        start([material.tool("slurmd"), "-D", "-N", f"node{number}"], number == "3")
    idle = ["sinfo", "-h", "-r", "-t", "idle", "-o", "%N"]
    until(lambda: "node[1-3]" in lab.call(idle, code=None).out)

    ranks = lab.call(["srun", "-w", "node[1-2]", *lab.program, "run", "tf14", "--", "nvcc"]).out
    assert ranks.count("release 8.0") == 2
    found = lab("doctor", "tf14", "--via", "srun -l -w node[1-3]", "--json", code=1)
    assert messages(found) == OF_NODES_THAT_ANSWER
    down = lab("doctor", "tf14", "--via", "srun -w node[1-4]", "--timeout", "8", "--json", code=1)
    assert list(messages(down)) == ["node-slow"] and "not available" in down.out
    assert lab.call(["squeue", "-h"]).out == ""
