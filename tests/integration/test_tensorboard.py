"""Curves for TensorBoard. A stand-in takes the place of its writer, so these tests need no such library."""

from pathlib import Path
from unittest import mock

import pytest
from fairseq.logging import progress_bar
from helpers import train

from fairseq_syntax.common.errors import InputError

ADVICE = "TensorBoard is not installed. Run: .*pip install .*tensorboard"


@pytest.fixture
def writer(monkeypatch):
    monkeypatch.setattr(progress_bar, "_tensorboard_writers", {})
    monkeypatch.setattr(progress_bar, "SummaryWriter", made := mock.Mock())
    return made


def test_fairseqs_flag_writes_curves_or_says_what_to_install_before_any_work(data_bin, tmp_path, writer, monkeypatch):
    flags = ["--tensorboard-logdir", tmp_path / "curves"]
    train(data_bin, "lstm_baseline", tmp_path / "with", *flags)
    assert {Path(call.args[0]) for call in writer.call_args_list} >= {tmp_path / "curves/valid"}
    monkeypatch.setattr(progress_bar, "SummaryWriter", None)
    with pytest.raises(InputError, match=ADVICE):
        train(data_bin, "lstm_baseline", tmp_path / "without", *flags)
    assert not (tmp_path / "without").exists()
