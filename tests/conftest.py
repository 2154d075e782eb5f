from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest
from helpers import photo

from derain_cli.cli import run
from derain_cli.media.images import write_rgb

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
hypothesis.settings.load_profile("quick")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def assert_ok(self):
        assert self.status == 0, self.err
        return self

    def assert_refused(self, status, *words):
        """One line on stderr, which has all these words."""
        assert (self.status, len(self.err.splitlines())) == (status, 1), self.err
        for word in words:
            assert word in self.err


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs `weatherfix` in this process, in an empty folder. Only the first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, *more):
        capfd.readouterr()
        status = run([*line.split(), *map(str, more)])
        return Finished(status, *capfd.readouterr())

    return invoke


@pytest.fixture
def short_validation(monkeypatch):
    monkeypatch.setattr("derain_cli.training.validation.HELD_OUT_PATCHES", 4)


@pytest.fixture
def data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public test sets are not beside this checkout")
    return SHARED_DATA


@pytest.fixture
def photos(tmp_path):
    for index in range(3):
        write_rgb(tmp_path / "photos" / f"{index}.png", photo(64, 80, index))
    return tmp_path / "photos"
