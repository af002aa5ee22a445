"""`explain`, and `doctor --gpu` with no environment."""

from tests.support import standins
from tests.support.standins import write

MISSING = "ImportError: libcublas.so.8.0: cannot open shared object file: No such file or directory"


def test_a_message_is_taken_from_words_a_pipe_or_a_file(machine):
    log = write(machine.home / "slurm-1.out", f"start\n{MISSING}\n")
    answers = [
        machine("explain", "--json", *MISSING.split()).json,
        machine("explain", "--json", input=log.read_text()).json,
        machine("explain", "--json", log.name).json,
    ]
    assert answers[0] == answers[1] == answers[2]
    (answer,) = answers[0]["explanations"]
    assert (answer["id"], answer["confirmed"]) == ("library-missing", None)
    assert answer["fix"] == "cudaenv bind --cuda 8.0 --install"


def test_an_unknown_text_and_no_text(machine):
    assert "not known" in machine("explain", "KeyError: 'label'").out
    assert machine("explain", "--json", input="KeyError").json["explanations"] == []
    assert "2>&1" in machine.fails("explain", input="\n", code=2)


def test_the_cause_is_confirmed_where_it_is_and_until_it_is_fixed(lab):
    def explained(text):
        return lab("explain", text, "--env", "tf14", "--json").json["explanations"][0]

    answer = explained(MISSING)
    assert answer["confirmed"] and "libtensorflow_framework.so" in " ".join(answer["evidence"])
    assert explained(MISSING.replace("8.0", "12"))["confirmed"] is False
    lab.paste(answer["fix"])
    assert "not confirmed" in lab("explain", MISSING, env={"CONDA_PREFIX": lab.envs / "tf14"}).out


def test_what_to_install_for_a_card(machine):
    fits = machine("doctor", "--gpu", "V100", "--driver", "535.104.05", "--json").json["fits"]
    assert (fits["cuda"], fits["driver"]["newest"]) == ({"oldest": "9.0", "newest": "12.9"}, "580")
    commands = {item["framework"]: item["command"] for item in fits["frameworks"]}
    assert "torch==2.14.1+cu126" in commands["torch"] and "--index-url" in commands["torch"]
    assert "jax[cuda12]==" in commands["jax"] and "cudnn-cu12<9.11" in commands["jax"]
    said = machine("doctor", "--gpu", "RTX 5090").out
    assert "12.8 or later" in said and "570 or later" in said and "9.7 or later" in said
    assert "What to install" not in machine("doctor", machine.environment("e"), "--gpu", "T4").out


def test_the_commands_follow_the_torch_mirror(machine):
    card = ("--gpu", "V100", "--driver", "470.82.01")
    standins.torch(machine.environment("e"), "12.4")
    write(machine.root / "site.yml", "torch-mirror: https://me:secret@lab/a1b2c3d4e5f6a7b8c9/\n")
    for command in (("doctor", *card), ("doctor", "e", *card)):
        said = machine(*command, code=None).out
        assert "--index-url https://***@lab/***/whl/cu1" in said and "pytorch.org" not in said
        said = machine(*command, code=None, env={"CUDAENV_TORCH_MIRROR": "none"}).out
        assert "install torch==" in said and "--index-url" not in said
    said = machine.fails("doctor", "e", env={"CUDAENV_TORCH_MIRROR": "lab"}, code=2)
    assert "CUDAENV_TORCH_MIRROR is neither" in said


def test_cards_that_no_cuda_has_in_common_and_one_that_is_unknown(machine):
    assert "none supports all" in machine("doctor", "--gpu", "K80,B200").out
    assert "does not know" in machine("doctor", "--gpu", "15.0").out
