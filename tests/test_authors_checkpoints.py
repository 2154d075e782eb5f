"""Checkpoints in both of torch's formats are read as data, never run."""

import pickle
from collections import OrderedDict

import pytest
import torch

from derain_cli.networks.rcdnet_authors import read_checkpoint


def state():
    torch.manual_seed(0)
    tensors = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)).state_dict()
    shared = torch.rand(4, 5)
    views = {"turned": shared.T, "part": shared[1:, 2:], "spread": shared[:1].expand(3, 5), "empty": torch.zeros(0)}
    tensors.update(views, half=shared.half(), double=shared.double(), parameter=torch.nn.Parameter(shared + 1))
    return tensors


def save_pre_zip(value, path):
    torch.save(value, path, _use_new_zipfile_serialization=False)


@pytest.mark.parametrize("save", [torch.save, save_pre_zip])
def test_both_formats_give_what_was_saved(tmp_path, save):
    save(state(), tmp_path / "a.pt")
    torch.testing.assert_close(read_checkpoint(tmp_path / "a.pt"), state(), rtol=0, atol=0)


def test_a_pre_zip_file_from_a_gpu_needs_neither_a_gpu_nor_torchs_loader(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    save_pre_zip(state(), tmp_path / "a.pt")
    assert b"cuda:0" in (tmp_path / "a.pt").read_bytes()
    monkeypatch.delattr(torch, "load")
    torch.testing.assert_close(read_checkpoint(tmp_path / "a.pt"), state(), rtol=0, atol=0)


class Opens:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("save", [torch.save, save_pre_zip, lambda value, path: path.write_bytes(pickle.dumps(value))])
def test_nothing_in_a_file_is_called(tmp_path, save):
    save(OrderedDict(weight=Opens(tmp_path / "ran")), tmp_path / "a.pt")
    with pytest.raises(pickle.UnpicklingError):
        read_checkpoint(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("missing", [1, 8, 100, 1500])
def test_a_short_pre_zip_file_is_an_error(tmp_path, missing):
    save_pre_zip(torch.nn.Linear(20, 10).state_dict(), tmp_path / "a.pt")
    (tmp_path / "a.pt").write_bytes((tmp_path / "a.pt").read_bytes()[:-missing])
    with pytest.raises((ValueError, EOFError, pickle.UnpicklingError)):
        read_checkpoint(tmp_path / "a.pt")
