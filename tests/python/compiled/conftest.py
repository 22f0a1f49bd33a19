import fuseline
import pytest
from compiled.models import save_everything


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return save_everything(tmp_path_factory.mktemp("source") / "model")


@pytest.fixture(scope="session")
def compiled(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("compiled") / "model.fuseline"
    fuseline.load(source).save(path)
    return path
