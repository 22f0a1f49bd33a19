"""These tests run in a process of their own, with the TensorFlow that `make test` gives them."""

import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
