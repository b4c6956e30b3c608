import sys

import pytest


@pytest.fixture
def no_report(monkeypatch):
    """Leave out the figures, which take longer than a small experiment."""
    monkeypatch.setattr("bdi_pomdp.experiments.sweeps.report.write_report", lambda *_: [])


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Write a user's module in the working folder, as a new process would find it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "own_code.py").write_text(source)
        sys.modules.pop("own_code", None)
        sys.path_importer_cache.clear()

    yield write
    sys.modules.pop("own_code", None)
