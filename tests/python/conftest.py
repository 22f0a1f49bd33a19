import os

import pytest

# Set before anything imports TensorFlow. oneDNN's kernels round differently from its own.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["TF_USE_LEGACY_KERAS"] = "1"  # The first version's RNN cells live in tf_keras.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(scope="session")
def digest_model(tmp_path_factory):
    """The folder of a model that keeps state."""
    from digest_model import save_digest

    return save_digest(tmp_path_factory.mktemp("digest") / "1")
