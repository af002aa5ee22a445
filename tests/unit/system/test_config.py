import pytest

from cudaenv.components import stores
from cudaenv.errors import CudaenvError
from cudaenv.system import config


@pytest.fixture
def load(tmp_path, monkeypatch):
    def with_torch_mirror(variable="", user=None, site=None):
        monkeypatch.setenv("CUDAENV_HOME", str(tmp_path))
        monkeypatch.setenv("CUDAENV_SITE_CONFIG", str(tmp_path / "site.yml"))
        monkeypatch.setenv(config.TORCH_MIRROR_VARIABLE, variable)
        for name, value in (("config.yml", user), ("site.yml", site)):
            (tmp_path / name).write_text("" if value is None else f"torch-mirror: '{value}'\n")
        return config.load()

    return with_torch_mirror


def test_the_torch_mirror_is_the_variable_then_the_users_then_the_sites(load):
    assert load().torch_mirror == ""
    assert load(site="https://site/torch/").torch_mirror == "https://site/torch"
    assert load(user="None", site="https://site").torch_mirror == "none"
    assert load(user="", site="https://site").torch_mirror == ""
    assert load("http://shell:8080", "none", "https://site").torch_mirror == "http://shell:8080"


@pytest.mark.parametrize(
    "value",
    ["/lab/secret", "me:secret@lab", "ftp://secret", "https://", "https://me:secret/x@lab",
     "https://lab/?secret", "https://lab/a secret", "http://[secret"],
)  # fmt: skip
def test_another_torch_mirror_is_an_error_that_names_its_place_and_not_its_value(load, value):
    for place, setting in (("CUDAENV_TORCH_MIRROR", "variable"), ("site.yml:1", "site")):
        with pytest.raises(CudaenvError, match=f"{place}.* neither `none` nor a URL") as raised:
            load(**{setting: value})
        assert "secret" not in raised.value.message + raised.value.hint


def test_the_password_of_a_torch_mirror_is_not_in_the_settings_as_text(load):
    assert "secret" not in repr(load("https://me:secret@lab"))


def test_scratch_takes_new_components_and_the_earlier_store_stays_in_use(monkeypatch, tmp_path):
    monkeypatch.delenv("CUDAENV_HOME", raising=False)
    monkeypatch.setenv("CUDAENV_SITE_CONFIG", str(tmp_path / "none"))
    earlier = stores.own(config.load())
    monkeypatch.setenv("CUDAENV_SCRATCH", str(tmp_path))
    assert stores.own(config.load()).path == tmp_path / "cudaenv/store"
    assert earlier in stores.visible(config.load())
    monkeypatch.setenv("CUDAENV_HOME", str(tmp_path / "named"))
    assert stores.own(config.load()).path == tmp_path / "named/store"
