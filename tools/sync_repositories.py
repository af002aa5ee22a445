"""Really syncs public repositories, and prints a row for each.

    python tools/sync_repositories.py FOLDER_OF_CLONES [NAME...] [--only-conda-forge] [--keep DIR]

Each is synced on a copy, and its lock is then followed in a second home. Both environments are
deleted afterwards. It downloads many gigabytes, and runs the repositories' own code: their builds,
and with no network their imports. A clone needs its history, for the date.
A script that reads its arguments or its data as it is imported "fails" too, so read its error.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Repository(NamedTuple):
    address: str  # owner/name on GitHub
    module: str  # its main one, or the script of its README
    folder: str = "."  # where that is imported from
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.address.partition("/")[2]


REPOSITORIES = (
    Repository("google-research/bert", "modeling"),
    Repository("openai/gpt-2", "model", "src"),
    Repository("AnthonyDickson/learning2write", "train"),
    Repository("bmild/nerf", "run_nerf"),
    Repository("openai/CLIP", "clip"),
    Repository("NVlabs/stylegan3", "training.networks_stylegan3"),
    Repository("yenchenlin/nerf-pytorch", "run_nerf"),
    Repository("karpathy/minGPT", "mingpt.model"),
    Repository("MRzzm/DINet", "inference"),
    Repository("turboderp/exllama", "model", options=("--gpu", "A100")),
    Repository("facebookresearch/sam2", "sam2._C", options=("--gpu", "A100")),
    Repository("hexgrad/kokoro", "kokoro"),
    Repository("tkipf/gcn", "gcn.models"),
    Repository("zzh8829/yolov3-tf2", "yolov3_tf2.models"),
    Repository("eriklindernoren/PyTorch-YOLOv3", "pytorchyolo.models"),
    Repository("xinntao/Real-ESRGAN", "realesrgan"),
    Repository("google-research/multinerf", "internal.models"),
    Repository("openai/whisper", "whisper"),
    Repository("keithito/tacotron", "train.py"),
    Repository("Rudrabha/Wav2Lip", "wav2lip_train.py"),
    Repository("danijar/dreamer", "dreamer.py"),
    Repository("jadore801120/attention-is-all-you-need-pytorch", "train.py"),
    Repository("google/mipnerf", "train.py"),
    Repository("ACAT-SCUT/CycleNet", "run.py"),
    Repository("tkipf/pygcn", "pygcn.models"),
    Repository("seohongpark/fql", "main.py"),
    Repository("karpathy/nanoGPT", "model.py"),
    Repository("NVIDIA/tacotron2", "train.py"),
    # The two trials, of 20 and of 10:
    Repository("ikostrikov/pytorch-a3c", "main.py"),
    Repository("williamleif/GraphSAGE", "graphsage.unsupervised_train"),
    Repository("dennybritz/cnn-text-classification-tf", "train.py"),
    Repository("kang205/SASRec", "main.py"),
    Repository("nnzhan/Graph-WaveNet", "generate_training_data.py"),
    Repository("HobbitLong/SupContrast", "main_ce.py"),
    Repository("vsitzmann/siren", "experiment_scripts/train_img.py"),
    Repository("breizhn/DTLN", "run_evaluation.py"),
    Repository("openai/improved-diffusion", "scripts/image_train.py"),
    Repository("JingyunLiang/SwinIR", "main_test_swinir.py"),
    Repository("facebookresearch/mae", "main_finetune.py"),
    Repository("THUDM/GraphMAE", "main_transductive.py"),
    Repository("facebookresearch/DiT", "sample.py"),
    Repository("FoundationVision/VAR", "train.py"),
    Repository("luchris429/purejaxrl", "purejaxrl/ppo.py"),
    Repository("Altaheri/EEG-ATCNet", "main_TrainValTest.py"),
    Repository("yandex-research/tabm", "tabm"),
    Repository("ML-GSAI/LLaDA", "chat.py"),
    Repository("shiyu-coder/Kronos", "prediction_example.py", "examples"),
    Repository("haidog-yaqub/MeanFlow", "train.py"),
    Repository("XifengGuo/CapsNet-Keras", "capsulenet.py"),
    Repository("facebookresearch/mixup-cifar10", "train.py"),
    Repository("jik876/hifi-gan", "train.py"),
    Repository("google-research/simclr", "run.py"),
    Repository("thuml/Anomaly-Transformer", "main.py"),
    Repository("lindermanlab/S5", "run_train.py"),
    Repository("thuml/iTransformer", "run.py"),
    Repository("Blealtan/efficient-kan", "examples/mnist.py"),
    Repository("pathwaycom/bdh", "train.py"),
    Repository("jingyaogong/minimind", "eval_llm.py"),
)
_AS_MODULE = (
    "import os, runpy, sys; sys.path[0] = os.path.dirname(os.path.abspath({script!r})); "
    "runpy.run_path({script!r})"
)
_CHANNELS = re.compile(r"(?m)^channels:\n(?:[ \t]*-.*\n)+")
_INDEX = re.compile(r"(?m)^[ \t-]*(--extra-index-url|--index-url|--find-links|-f) .*\n")


def use_only_conda_forge(folder: Path) -> None:
    """For a machine that reaches no other channel, and no index but pip's own."""
    for path in (*folder.glob("*.y*ml"), *folder.glob("env*/*.y*ml"), *folder.glob("req*.txt")):
        text = path.read_text()
        changed = _INDEX.sub("", _CHANNELS.sub("channels: [conda-forge, nodefaults]\n", text))
        changed = re.sub(r"(?m)(?<=\d)\+cu\d+(?=\s*$)", "", changed)
        if changed != text:
            path.write_text(changed)
            # Or the edit would count as today's, and move the project's date.
            subprocess.run(["git", "update-index", "--assume-unchanged", path], cwd=folder)


def cudaenv(*arguments: object, folder: Path, home: Path) -> subprocess.CompletedProcess[str]:
    """`home` has the environments and the store. The installers' caches are shared."""
    command = [sys.executable, "-m", "cudaenv", *map(str, arguments)]
    if arguments[0] == "run":
        command = ["unshare", "--map-root-user", "--net", *command]
    places = {"CONDA_ENVS_PATH": str(home / "envs"), "CUDAENV_HOME": str(home / "cudaenv")}
    return subprocess.run(
        command, cwd=folder, env=os.environ | places, stdout=subprocess.PIPE, text=True
    )


def synced(repository: Repository, folder: Path, home: Path, *options: str) -> tuple[dict, str]:
    """The answer of `sync`, and what came of it."""
    words = ("sync", "--yes", "--json", *options, *repository.options)
    done = cudaenv(*words, folder=folder, home=home)
    (home / f"{repository.name}.json").write_text(done.stdout)
    answer, result = json.loads(done.stdout or "{}"), f"exit {done.returncode}"
    if "environment" not in answer:
        return {}, result
    code = f"import {'torch, ' if '._' in repository.module else ''}{repository.module}"
    if repository.module.endswith(".py"):
        code = _AS_MODULE.format(script=repository.module)
    words = ("run", answer["environment"], "--", "python", "-c", code)
    imported = cudaenv(*words, folder=folder / repository.folder, home=home)
    return (
        answer,
        f"{result}; `{repository.module}` {'fails' if imported.returncode else 'imports'}",
    )


def row(repository: Repository, clone: Path, work: Path, only_conda_forge: bool) -> list[str]:
    homes = work / "first", work / "second"
    folders = [shutil.copytree(clone, home / repository.name, symlinks=True) for home in homes]
    for folder in folders if only_conda_forge else ():
        use_only_conda_forge(folder)
    answer, result = synced(repository, folders[0], homes[0])
    if not answer:
        return [repository.address, "", "", "", "", result, ""]
    again = "no lock"
    if (folders[0] / "cudaenv.lock").exists():
        shutil.copy(folders[0] / "cudaenv.lock", folders[1])
        again = synced(repository, folders[1], homes[1], "--locked")[1]
    bound = [f"{kind} {part['version']}" for kind, part in (answer["binding"] or {}).items()]
    tested = [f"{item['package']} ({item['outcome']})" for item in answer["imports"]]
    cells = [answer["as_of"] or "today", answer["python"] or "", ", ".join(tested)]
    return [repository.address, *cells, ", ".join(bound) or "-", result, again]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--only-conda-forge", action="store_true")
    parser.add_argument("--keep", type=Path, help="keep the copies and environments here")
    given = parser.parse_args()
    if given.only_conda_forge:  # a line with a git address then fails with no connection
        os.environ.update(GIT_ALLOW_PROTOCOL="file", UV_NO_GITHUB_FAST_PATH="1")
    print("| Repository | Date | Python | Framework | Bound | `sync` | `--locked` elsewhere |")
    print("|---" * 7 + "|")
    for repository in REPOSITORIES:
        if repository.name in given.names or not given.names:
            with tempfile.TemporaryDirectory(prefix="cudaenv-repository-") as scratch:
                work = (given.keep or Path(scratch)).absolute()
                cells = row(
                    repository, given.clones / repository.name, work, given.only_conda_forge
                )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
