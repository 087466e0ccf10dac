import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import freshbeam
from freshbeam import UserError
from freshbeam.models.encoders import Mlp
from freshbeam.settings import PaperSettings
from freshbeam.training import loop, train
from freshbeam.training.checkpoint import Checkpoint
from freshbeam.training.losses import LOSSES

PAPER = {"recipe": "paper", "encoder": "compact", "sensor": "gps", "device": "cpu"}


def test_the_schedule_of_table_2():
    rates = [loop.learning_rate(epoch, 100, 1e-3) for epoch in (0, 1, 5, 100)]
    assert rates == pytest.approx([1e-4, 2.8e-4, 1e-3, 1e-6])


def test_distillation_losses():
    student, teacher = torch.zeros(1, 2), torch.tensor([[0, 2 * math.log(3)]])
    assert LOSSES["mse"](student, teacher, 2).item() == pytest.approx(2.41390, abs=1e-4)
    # 4 (0.25 ln 0.5 + 0.75 ln 1.5)
    assert LOSSES["kl"](student, teacher, 2).item() == pytest.approx(0.52325, abs=1e-4)


@pytest.mark.parametrize("loss", [*LOSSES])
def test_a_student_follows_its_teacher(ramp, loss):
    right = ramp(1000)
    wrong = ramp(1000, power=np.r_[right.power[:500, ::-1], right.power[500:]])
    options = PAPER | {"budget": 1, "learning_rate": 0.01, "epochs": 40, "fusion": "none"}
    teacher = freshbeam.train(right, **options)
    alone, taught = (
        freshbeam.train(wrong, teacher=teacher, kd_loss=loss, kd_weight=weight, **options)
        for weight in (0.0, 1.0)
    )
    assert freshbeam.evaluate(alone, right)[0]["top1"] < 0.3
    assert freshbeam.evaluate(taught, right)[0]["top1"] > 0.8


def test_each_observation_is_encoded_once_and_the_teacher_runs_once(ramp, monkeypatch):
    teacher = freshbeam.train(ramp(), **PAPER | {"encoder": "mlp"}, full_sampling=True, epochs=1)
    calls, forward = [], Mlp.forward

    def counted(self, x):
        calls.append((self.width, self.training, len(x)))
        return forward(self, x)

    monkeypatch.setattr(Mlp, "forward", counted)
    freshbeam.train(ramp(), teacher=teacher, **PAPER, epochs=3)
    # Slots 10 to 100 use ten fixes; the one of slot 70 is in both minibatches.
    assert [call for call in calls if call[0] == 256] == [(256, False, 10)]
    assert sum(count for _, training, count in calls if training) == 3 * 11


def test_age_helps(ramp):
    options = PAPER | {"budget": 0.1, "learning_rate": 0.02}
    gate, none = (freshbeam.train(ramp(600), fusion=f, **options) for f in ("gate", "none"))
    top1 = [freshbeam.evaluate(model, ramp(600))[0]["top1"] for model in (gate, none)]
    assert top1[0] > 0.6 and top1[1] < 0.35


def test_slots_before_any_observation_get_the_training_frequencies(ramp, tmp_path):
    recording = ramp(power=None, beam=np.resize([3, 3, 3, 3, 1, 1, 1, 2, 2, 4], 200))
    model = freshbeam.train(recording, **PAPER, epochs=1)
    freshbeam.evaluate(model, recording, on="all", slots=tmp_path / "slots.csv")
    assert (tmp_path / "slots.csv").read_text().splitlines()[1] == "0.1,1,0,0,,3 1 2 4,,3,3"


@pytest.mark.parametrize(
    "settings",
    [
        PAPER | {"sensor": "camera", "frame_size": 48, "policy": "random", "window": 2},
        {"sensor": "camera,gps", "frame_size": 48, "batch_size": 16, "device": "cpu"},
    ],
    ids=["paper", "anytime"],
)
@pytest.mark.parametrize("stop", [2, 4])
def test_a_resumed_training_equals_an_unbroken_one(
    short_street, tmp_path, monkeypatch, settings, stop
):
    settings = settings | {"epochs": 5}
    saves, save = [], Checkpoint.save

    def interrupted(self, *arguments):
        save(self, *arguments)
        saves.append(self.path)
        if len(saves) == stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        freshbeam.train(short_street, tmp_path / "model", **settings)
    assert not (tmp_path / "model").exists()
    resumed = freshbeam.train(short_street, tmp_path / "model", **settings)
    assert len(saves) == 5  # no epoch ran twice
    assert resumed.checksum == freshbeam.train(short_street, **settings).checksum
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_seed_decides(ramp):
    sums = [
        freshbeam.train(ramp(), **PAPER, epochs=1, seed=s).network.classifier.bias
        for s in (1, 1, 2)
    ]
    assert torch.equal(sums[0], sums[1]) and not torch.equal(sums[0], sums[2])


def test_one_full_sampling_training_serves_several_budgets(recording):
    given = PaperSettings(recipe="paper", sensor="gps", full_sampling=True, patience=2, epochs=30)
    targets = [train.complete(replace(given, budget=b), recording, False) for b in (0.05, 1)]
    with train.fit([recording], targets, device="cpu") as shared:
        alone = [freshbeam.train(recording, device="cpu", **target.given()) for target in targets]
    assert [model.checksum for model in shared] == [model.checksum for model in alone]
    assert not torch.equal(*(model.network.classifier.bias for model in shared))


def test_several_recordings_are_each_split(ramp):
    far = ramp(100, gps=ramp(100).observations["gps"] + 1, power=ramp(100).power[:, ::-1])
    model = freshbeam.train([ramp(), far])
    assert [each["seen"] for each in model.record["data"]] == [130, 65]
    # The other site has its beams reversed, so its map would never be right.
    assert min(freshbeam.evaluate(model, each, 1)[0]["top1"] for each in (ramp(), far)) > 0.6


def test_init_starts_from_the_other_model(ramp):
    first = freshbeam.train(ramp(), **PAPER, epochs=2)
    second = freshbeam.train(ramp(), init=first, **PAPER, epochs=1, seed=5, learning_rate=1e-6)
    assert torch.allclose(first.network.classifier.bias, second.network.classifier.bias, atol=1e-4)


def test_a_teacher_that_saw_the_test_slots_is_refused(ramp):
    teacher = freshbeam.train(ramp(), **PAPER, epochs=1, split="150,30")
    with pytest.raises(UserError, match="keeps for testing"):
        freshbeam.train(ramp(), teacher=teacher, **PAPER)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("settings", [{}, {"recipe": "paper", "encoder": "compact", "window": 2}])
def test_cuda_repeats_itself_and_agrees_with_the_cpu(recording, settings):
    first, second = (freshbeam.train(recording, epochs=3, device="cuda", **settings) for _ in "12")
    assert first.checksum == second.checksum
    cpu, cuda = (freshbeam.evaluate(first, recording, device=d)[0]["top1"] for d in ("cpu", "cuda"))
    assert cuda == pytest.approx(cpu, abs=0.02)
