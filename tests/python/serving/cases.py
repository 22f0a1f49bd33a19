"""A server with each kind of model."""

import pytest
from serving.harness import Server, model_config, write
from whole_models.cases import case_named, case_names

NAMES = case_names("cases/*", only_saved_models=True)
every_case = pytest.mark.parametrize("name", NAMES)


def serve_cases(bases, **flags):
    for name in NAMES:
        (bases / name).mkdir()
        (bases / name / "1").symlink_to(case_named(name).model)
    config = model_config(**{name: bases / name for name in NAMES})
    return Server(model_config_file=write(bases / "models", config), **flags)
