import json
import os
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from bdi_pomdp.cli.main import run

# The same cases on every run, and no deadline, since a first call may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job inherits a Ctrl-C that is ignored, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Small models would otherwise be interpreted. tests/core/test_interpreted_kernels.py covers that.
os.environ.setdefault("BDI_POMDP_KERNELS", "compiled")

ROOT = Path(__file__).parent


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def private_policy_cache(tmp_path_factory):
    os.environ["BDI_POMDP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def docstring_examples_write_in_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture(scope="session", autouse=True)
def docstring_examples_have_a_log(doctest_namespace):
    doctest_namespace["log"] = ROOT / "tests" / "fixtures" / "log-1.csv"


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files and reference results, beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return call
