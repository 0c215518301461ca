import gc
import json
from typing import NamedTuple

import pytest

from tasktree.cli import common
from tasktree.cli.app import execute


class Said(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path, request):
    """Runs a command line in this process: in the `site` if the test has one, else in an empty folder."""
    has_site = "site" in request.fixturenames
    monkeypatch.chdir(request.getfixturevalue("site").folder if has_site else tmp_path)

    def run(*arguments, code=0):
        got = execute([str(argument) for argument in arguments])
        gc.unfreeze()
        said = Said(*capsys.readouterr())
        assert got == code, said
        return said

    yield run
    common.use_config(None)
