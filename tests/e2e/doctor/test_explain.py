"""`explain`, and `doctor --gpu` with no environment."""

from tests.support import frameworks, standins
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


def test_a_mistyped_name_of_a_log(machine):
    for name in ("slurm-12.out", "logs/run", "job.e123"):
        assert f"{name}: no such file" in machine.fails("explain", name, code=2)
    assert machine("explain", "CUDA_ERROR_NO_DEVICE", "--json").json["explanations"]


def answers(machine, text, *more):
    return machine("explain", "--json", *more, input=text).json["explanations"]


def test_what_ended_the_job_comes_first_though_it_is_not_known(machine):
    log = (
        "W TF-TRT Warning: Could not find TensorRT\nTraceback (most recent call last):\n"
        '  File "train.py", line 9, in <module>\n    model.fit()\n'
        "AttributeError: 'NoneType' object has no attribute 'fit'\n"
    )
    first, second = answers(machine, log)
    assert first["id"] == "unknown-error" and "'NoneType'" in first["evidence"][0]
    assert second["severity"] == "info"
    assert machine("explain", input=log).out.split("[")[0].endswith("is not known to cudaenv  ")


def test_the_card_that_the_text_names_confirms_it(machine):
    frameworks.torch(machine.environment("e"), "2.5.1", "12.4")
    text = "RTX 5090 with CUDA capability {} is not compatible with the current PyTorch"
    (found,) = answers(machine, text.format("sm_120"), "--env", "e")
    assert found["confirmed"] and "install torch==2.7.1+cu128" in found["fix"]
    assert not answers(machine, text.format("sm_80"), "--env", "e")[0]["confirmed"]
    (found,) = answers(machine, "nvcc fatal : Unsupported gpu architecture 'compute_120'")
    assert "CUDA 12.8 or later" in str(found["evidence"])


def test_an_empty_list_of_targets_is_confirmed_until_there_are_some(machine):
    standins.torch(machine.environment("e")), machine.toolkit("12.4.127")
    (found,) = answers(machine, "arch_list[-1] += '+PTX'", "--env", "e")
    assert found["confirmed"] and found["fix"].endswith("--install")
    machine.paste(found["fix"].replace("NAME", "A100"))
    assert not answers(machine, "arch_list[-1] += '+PTX'", "--env", "e")[0]["confirmed"]


def test_a_cpu_build_is_an_error_where_the_user_names_a_card(machine):
    standins.torch(machine.environment("e"), None)
    machine.only("package-cpu-only", "warning", "e")
    machine.only("package-cpu-only", "error", "e", "--gpu", "H100")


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
