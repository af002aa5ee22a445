import pytest

from cudaenv.catalog import gpus
from cudaenv.errors import CudaenvError
from cudaenv.sync import new_project, plan
from cudaenv.sync.gpus import fitting


@pytest.fixture(autouse=True, params=["", "none"], ids=["with-index", "without-index"])
def bare_machine(request, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CUDAENV_HOST_ROOT", str(tmp_path_factory.mktemp("host")))
    monkeypatch.setenv("CUDAENV_TORCH_MIRROR", request.param)


@pytest.mark.parametrize("card", [*gpus.USUAL_CARDS, "V100,H100", "none"])
@pytest.mark.parametrize("names", ["torch torchaudio", "tensorflow", "jax", "cupy onnxruntime"])
def test_sync_takes_what_init_wrote_as_it_is(tmp_path, card, names):
    try:
        new_project.draft(tmp_path, names.split(), card).write(tmp_path)
    except CudaenvError as error:
        assert (card, names) == ("P100", "torch torchaudio") and "cannot be had" in error.hint
        return
    found = fitting.fitted(plan.make(tmp_path))
    assert list(fitting.problems(found)) == [] and found.project.warnings == []
    assert card == "none" or found.moves == ()
    assert len(found.project.dependencies) >= 2 + len(names.split())
