"""What is read from a training's log: its progress, its learning curves, and whether it ended too early."""

import json
import logging
import sys

import pytest

from fairseq_syntax.evaluation.inputs.curves import Curve, improving_warnings
from fairseq_syntax.experiment.running.actions import Command
from fairseq_syntax.experiment.running.cluster_logs import JobLogs
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.running.training_log import MOST_POINTS, read_curve, read_record
from fairseq_syntax.experiment.running.watching import TrainingProgress

HYDRA = "[2027-01-03 14:07:46,120][{}][INFO] - {}\n"


def inner(update, loss, ups=2.0):
    fields = f"loss=9, nll_loss={loss}, head_loss=1.2, ups={ups}, num_updates={update}, lr=1e-05, wall=3"
    return HYDRA.format("train_inner", f"epoch 001:    100 / 625 {fields}")


def valid(update, loss):
    fields = f"loss 9 | nll_loss {loss} | head_loss 1.2 | head_accuracy 80.1 | num_updates {update} | best_loss 1"
    return HYDRA.format("valid", f"epoch 001 | valid on 'valid' subset | {fields}")


def limits(epochs, updates):
    return HYDRA.format("fairseq_cli.train", {"optimization": {"max_epoch": epochs, "max_update": updates}})


def shown(*timed_lines):
    """What is shown of these lines, each of which comes at its time."""
    now = 0
    progress, found = TrainingProgress(lambda: now), []
    for now, line in timed_lines:  # noqa: B007  # the clock reads it
        found.append(progress.digest(line))
    return list(filter(None, found))


def test_a_training_shows_its_update_and_time_left_now_and_then_and_every_dev_score():
    lines = [(0, limits(0, 5000)), (500, inner(100, 7)), (510, inner(200, 6)), (520, valid(300, 5.5))]
    assert shown(*lines, (540, inner(500, 5)), (990, valid(5000, 4))) == [
        "update 100 of 5,000, training loss 7.000, about 40.8 min left",
        "update 300 of 5,000, dev loss 5.500, head accuracy 80.1, about 7.8 min left",
        "update 500 of 5,000, training loss 5.000, about 7.5 min left",
        "update 5,000 of 5,000, dev loss 4.000, head accuracy 80.1",
    ]


def test_a_resumed_training_counts_only_its_own_updates_towards_its_pace():
    loaded = HYDRA.format("fairseq.trainer", "Loaded checkpoint a/checkpoint_last.pt (epoch 3 @ 4000 updates)")
    assert shown((0, limits(0, 5000)), (1, loaded), (10, inner(4100, 3, ups=0)), (110, inner(4200, 3))) == [
        "update 4,000 of 5,000, resumed from its checkpoint",
        "update 4,100 of 5,000, training loss 3.000",
        "update 4,200 of 5,000, training loss 3.000, about 13.3 min left",
    ]


@pytest.mark.parametrize(("epochs", "updates", "total"), [(2, 0, " of 1,250"), (2, 900, " of 900"), (0, 0, "")])
def test_a_training_ends_at_the_first_of_its_limits(epochs, updates, total):
    assert shown((0, limits(epochs, updates)), (1, inner(100, 7)))[0].startswith(f"update 100{total}, ")


@pytest.mark.parametrize(
    "line",
    [
        valid(7, 2.5),
        "2027-01-03 14:07:46 | INFO | valid | epoch 001 | valid on 'valid' subset | loss 2.5 | num_updates 7\n",
        HYDRA.format("valid", json.dumps({"valid_loss": "9", "valid_nll_loss": "2.5", "valid_num_updates": "7"})),
    ],
)
def test_each_format_of_the_log_gives_the_loss_of_translation(line):
    record = read_record(line)
    assert (record.is_dev, record.update, record.loss) == (True, 7, 2.5)
    assert read_record(line[:70]) is None


def test_a_curve_has_the_last_attempt_at_each_update():
    first = [inner(100, 7), inner(200, 6), valid(200, 6.5), inner(300, 9), valid(350, 9), inner(400, 9)]
    second = [inner(300, 5), valid(350, 5.5), inner(400, "nan"), inner(500, 4), valid(500, 4.5)]
    training, dev = [(100, 7), (200, 6), (300, 5), (500, 4)], [(200, 6.5), (350, 5.5), (500, 4.5)]
    assert read_curve([*first, "Traceback\n", *second], 3) == Curve(3, training, dev)


def test_a_long_curve_is_thinned_and_keeps_its_end():
    points = read_curve((inner(update, 1) for update in range(1, 1234)), 1).training
    assert MOST_POINTS / 2 < len(points) <= MOST_POINTS and points[-1][0] == 1233 and points == sorted(points)


def curve(training, dev):
    def points(losses):
        return [(1200 * number // len(losses), loss) for number, loss in enumerate(losses, 1)]

    return Curve(1, points(training), points(dev))


CUT_SHORT = curve([6, 5, 4.6, 4.4], [5.8, 5, 4.7, 4.6])
ANNEALED = curve([4, 3, 2.5, 2.2], [4.5, 4.2, 4.05, 4])


@pytest.mark.parametrize(
    ("found", "fall"),
    [
        (CUT_SHORT, 0.4),
        (curve([8, 6, 5.5, 5.3], [5.2]), 0.7),  # one epoch
        (ANNEALED, None),  # its dev loss falls to the end too, but far less than its training loss
        (curve([3, 2.05, 2.02, 2], [3, 2.05, 2.02, 2]), None),  # too little to matter
        (curve([6, 5, 4.6, 4.4], [5.8, 5, 4.5, 4.6]), None),  # it has passed its best
        (curve([], [5]), None),
    ],
)
def test_a_training_was_still_improving_if_its_dev_loss_kept_up_with_its_training_loss(found, fall):
    assert found.late_fall() == (fall and pytest.approx(fall))


def test_one_warning_names_the_systems_that_were_still_improving():
    (warning,) = improving_warnings({"a": [CUT_SHORT], "b": [CUT_SHORT, ANNEALED, ANNEALED], "c": [CUT_SHORT] * 2})
    assert "fell for a by 0.40, c by 0.40." in warning and not improving_warnings({"b": [ANNEALED], "d": []})


def test_a_commands_lines_are_digested_for_the_user_and_kept_whole_in_its_log(tmp_path, caplog):
    printed = limits(0, 7) + valid(7, 2.5)
    words = [sys.executable, "-c", f"print({printed!r}, end='')"]
    with caplog.at_level(logging.INFO):
        Runner().run_command(Command(words, log=tmp_path / "log", digest=TrainingProgress().digest), "train a", {})
    assert caplog.messages == ["train a: update 7 of 7, dev loss 2.500, head accuracy 80.1"]
    assert (tmp_path / "log").read_text() == printed


def test_the_progress_of_a_clusters_job_is_repeated_once_and_in_whole_lines(tmp_path, caplog):
    logs, log, time = JobLogs(), tmp_path / "job.out", "2027-01-03 14:07:46,120 | "
    first, second = "[3/9] train a: running", "[3/9] train a: update 100 of 200, dev loss 2.500"
    text = f"submitit INFO - Starting\n{time}{first}\n{time}{second}\n"
    with caplog.at_level(logging.INFO):
        logs.show_news(log)
        for written in (text[:-5], text, text, f"{time}{first}\n"):  # in the end, the job has started anew
            log.write_text(written)
            logs.show_news(log)
    assert caplog.messages == [first, second, first]
