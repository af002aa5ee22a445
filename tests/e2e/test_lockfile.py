import os

from cudaenv.binding import binding_lock
from tests.support import standins


def test_a_path_that_is_not_utf_8_stays_bound(machine):
    name = os.fsdecode(b"caf\xe9")
    toolkit = standins.toolkit(machine.home / name / "cuda", "10.0.130")
    prefix = machine.environment(name)
    machine("bind", prefix, "--cuda", toolkit)
    assert machine.binding(prefix) == {"cuda": "10.0.130"}
    home = machine.sh(prefix, 'readlink -f "$CUDA_HOME"/lib64/libcudart.so.*')
    assert home.startswith(str(toolkit))
    assert "damaged" not in machine("doctor", prefix, code=None).out
    machine("unbind", prefix)


def test_it_is_written_in_the_newest_format(lab):
    lab("bind", "other", "--cuda", "8")
    text = (lab.envs / "other/etc/cudaenv/cudaenv.lock").read_text()
    assert f"\nformat: {binding_lock.FORMAT}\n" in text
