"""Each workaround of fairseq_syntax_compat, where the commands' own tests do not already fail without it.

test_commands.py covers hashable configs, checkpoint types, the Transformer's fast path, stock models under
Hydra, Hydra's config groups and its error printer, validation without --task, and the muted advice.
test_install.py covers --user-dir, and test_safe_loading.py the settings that fairseq evaluates.
test_resuming.py covers the checks of a checkpoint and diverged runs, and test_base_model.py overwritten entries.
test_distributed.py covers checkpoints on several devices, and test_translator.py `from_pretrained`.
test_stock_tasks.py checks that the hook harms none of fairseq's own tasks.
test_model_options.py covers the record of the options that were given under Hydra.
test_treatments.py covers language codes with hyphens, and test_tensorboard.py a missing TensorBoard.
tests/simulated_cuda covers the updates that the task makes, and spelling a sentence from the GPU.
"""

import io
import subprocess
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import pytest
import torch
from fairseq import options, utils
from fairseq.dataclass.configs import CommonConfig
from fairseq.file_io import PathManager
from fairseq.optim.amp_optimizer import AMPOptimizer
from helpers import ARCHITECTURES, PLUGIN, generate, interactive, rows, shell, train

from fairseq_syntax.common.errors import InputError


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_the_hook_imports_nothing_until_fairseq_is_imported():
    loaded = python(
        "import sys; print(*[n for n in sys.modules if n.startswith(('fairseq', 'torch', 'hydra', 'numpy'))])"
    )
    assert loaded == "fairseq_syntax_compat"


def test_other_dataclasses_keep_their_rules():
    code = """
import dataclasses, sys
original = dataclasses.dataclass
import hydra
@dataclasses.dataclass
class Mine:
    x: int = 0
print(dataclasses.dataclass is original, Mine.__hash__, "fairseq_syntax" in sys.modules)
"""
    assert python(code) == "True None False"


def test_fairseq_imports_without_torchscript():
    code = """
import torch
vars(torch.jit).pop("script", None)
from fairseq.models.model_utils import coalesce
print(coalesce(None, torch.tensor(3)).item(), hasattr(torch.jit, "script"))
"""
    assert python(code) == "3 False"


def test_fairseq_imports_without_a_warning_of_torchscripts_end():
    code = """
import torch, warnings
warnings.filterwarnings("error", ".*jit.script", FutureWarning)
torch.jit.script = lambda function: warnings.warn("`torch.jit.script` is deprecated.", FutureWarning) or function
import fairseq.models.model_utils
print("imported")
"""
    assert python(code) == "imported"


def test_hydra_is_mended_under_pytest(tmp_path):
    (tmp_path / "test_nothing.py").write_text("def test_hydra():\n    import hydra\n")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "1 passed" in result.stdout, result.stderr


def test_interactive_lines_end_only_at_newlines(data_bin, checkpoint, tmp_path):
    (tmp_path / "text").write_bytes(b"\xef\xbb\xbfthe\rdog\r\na dog")
    output = interactive(data_bin, checkpoint("lstm_baseline"), tmp_path / "text")
    assert rows(output, "S") == [["the dog"], ["a dog"]]
    (tmp_path / "text").write_bytes(b"a\ncaf\xe9\n")
    with pytest.raises(InputError, match="text:2: this line is not UTF-8"):
        interactive(data_bin, checkpoint("lstm_baseline"), tmp_path / "text")


@pytest.mark.parametrize("kept", [0, 1, 100, 5000, -100])
def test_a_cut_checkpoint_is_named(data_bin, tmp_path, kept):
    torch.save({"model": torch.zeros(5000)}, tmp_path / "cut.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "cut.pt").read_bytes()[:kept])
    with pytest.raises(InputError, match="cut.pt is damaged"):
        generate(data_bin, tmp_path / "cut.pt")


def test_a_missing_or_foreign_model_to_finetune_is_named(data_bin, tmp_path):
    with pytest.raises(InputError, match="nowhere.pt does not exist"):
        train(data_bin, "lstm_baseline", tmp_path, "--finetune-from-model", "nowhere.pt")
    with pytest.raises(InputError, match="dict.en.txt is no checkpoint"):
        train(data_bin, "lstm_baseline", tmp_path, "--finetune-from-model", data_bin / "dict.en.txt")


def test_amp_steps_on_the_true_gradient(monkeypatch):
    monkeypatch.setattr(torch.cuda.amp, "GradScaler", partial(torch.amp.GradScaler, "cpu"))
    weight = torch.nn.Parameter(torch.zeros(1))
    sgd = Namespace(_name="sgd", optimizer="sgd", lr=[1.0], momentum=0, weight_decay=0)
    optimizer = AMPOptimizer.build_optimizer(Namespace(optimizer=sgd, common=CommonConfig()), [weight])
    optimizer.backward(3 * weight.sum())
    assert optimizer.clip_grad_norm(0) == 3
    optimizer.step()
    assert weight.item() == -3


def test_hydra_finds_its_plugins_without_what_python_3_12_removed():
    code = """
from importlib.machinery import FileFinder
FileFinder.find_module = None
from hydra.core.plugins import Plugins
print(*[plugin.__name__ for plugin in Plugins.instance().discover()])
"""
    assert "BasicLauncher" in python(code)


def test_hydra_parses_overrides_without_what_python_3_13_removed():
    code = """
import sys, typing
sys.modules.pop("typing.io", None)
from hydra.core.override_parser.overrides_parser import OverridesParser
print(OverridesParser.create().parse_override("a=[1,2]").value(), "typing.io" in sys.modules)
"""
    assert python(code) == "[1, 2] False"


def test_help_lists_the_flags_of_the_architecture_and_the_task():
    result = shell("fairseq-train", "bin", *PLUGIN, "--arch", "tree_gru", "--help")
    assert result.returncode == 0, result.stderr
    assert {"--max-update", "--encoder-hidden-size", "--syntax-form", "--precision"} <= set(result.stdout.split())


@pytest.mark.parametrize("flags", [[], *(["--arch", arch] for arch in ARCHITECTURES if not arch.endswith("_small"))])
def test_help_is_printed_for_any_architecture_or_none(flags):
    with pytest.raises(SystemExit, match="0"), redirect_stdout(io.StringIO()) as out:
        options.parse_args_and_arch(options.get_training_parser(), ["-h", *PLUGIN, *flags])
    listed = out.getvalue().split()
    assert "--precision" in listed and ("--encoder-embed-dim" in listed) == bool(flags)


def test_a_setting_that_is_no_string_is_treated_as_by_pythons_eval():
    assert utils.eval_bool(True, default="the default") == "the default" and utils.eval_bool("True") is True


def test_an_interrupted_copy_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    def cut_copy(source, destination):
        Path(destination).write_text("cu")
        raise KeyboardInterrupt

    (tmp_path / "best").write_text("first")
    assert PathManager.copy(str(tmp_path / "best"), str(tmp_path / "last"), overwrite=True)
    monkeypatch.setattr("shutil.copyfile", cut_copy)
    with pytest.raises(KeyboardInterrupt):
        PathManager.copy(str(tmp_path / "best"), str(tmp_path / "last"), overwrite=True)
    assert (tmp_path / "last").read_text() == "first"
