import pytest

import bdi_pomdp as bp


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a model from text or bytes."""
    path = tmp_path_factory.mktemp("models") / "model.pomdp"

    def call(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return bp.read_model(path, **options)

    return call


@pytest.fixture(scope="session")
def replan(root):
    return bp.read_model(root / "models" / "replan.pomdp")


@pytest.fixture(scope="session")
def pump(root):
    return bp.read_model(root / "models" / "pump.pomdp")
