import math

import pytest
import timm
import torch

from freshbeam import UserError
from freshbeam.models.encoders import ENCODERS, Normalise, make_encoder
from freshbeam.models.fusions import FUSIONS
from freshbeam.models.network import count_parameters
from freshbeam.models.paper import PaperNetwork

FRAME = (64, 64, 3)


@pytest.mark.parametrize(
    ("name", "count", "width"), [("compact", 60_704, 256), ("resnet18", 11_176_512, 512)]
)
def test_the_papers_encoders(name, count, width):
    encoder = make_encoder(name, FRAME, pretrained=False)
    assert count_parameters(encoder) == count
    assert encoder(torch.zeros(2, *FRAME, dtype=torch.uint8)).shape == (2, width)


def test_any_timm_backbone_works_by_name():
    encoder = make_encoder("mobilenetv3_small_050", FRAME, pretrained=False).eval()
    assert encoder(torch.zeros(1, *FRAME, dtype=torch.uint8)).shape == (1, encoder.width)


@pytest.mark.parametrize(("name", "width"), [("mlp", 256), ("compact", 32)])
def test_mlps_have_three_layers(name, width):
    assert count_parameters(ENCODERS[name]((2,))) == 3 * width + 2 * (width + 1) * width


def test_unreachable_weights_are_not_replaced(monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(UserError, match=r"no route.*HF_HOME"):
        make_encoder("resnet18", FRAME, pretrained=True)


def test_a_model_file_cannot_name_a_download():
    with pytest.raises(UserError, match="Unknown encoder"):
        make_encoder("hf-hub:timm/resnet18.tv_in1k", FRAME, pretrained=False)


def test_imagenet_normalisation():
    pixel = Normalise(1)(torch.tensor([[[[255, 0, 51]]]], dtype=torch.uint8)).flatten()
    assert pixel.tolist() == pytest.approx([2.24891, -2.03571, -0.91556], abs=1e-4)


def test_the_gate_is_equation_15():
    gate = FUSIONS["gate"](2)
    torch.nn.init.zeros_(gate.gate.weight)
    gate.gate.bias.data = torch.tensor([0.0, math.log(3)])  # g = 0.5 and 0.75
    fused = gate.combine(torch.tensor([2.0, 4.0]), torch.tensor([0.0, 8.0]))
    assert fused.tolist() == pytest.approx([1, 5])


@pytest.mark.parametrize("fusion", [*FUSIONS])
@pytest.mark.parametrize("window", [1, 3])
def test_only_fusion_lets_age_matter(fusion, window):
    network = PaperNetwork(ENCODERS["compact"]((2,)), fusion, window, 8).eval()
    features = torch.randn(1, window, 32).repeat(2, 1, 1)
    ages = torch.arange(window) + torch.tensor([0.0, 5.0]).view(2, 1, 1)
    fresh, stale = network.head([features], ages, torch.zeros(2))
    assert torch.allclose(fresh, stale, atol=1e-6) == (fusion == "none")
    assert (network.gru is None) == (window == 1)


def test_the_gru_runs_from_the_oldest_observation_that_exists():
    network = PaperNetwork(ENCODERS["compact"]((2,)), "none", 3, 8).eval()
    reference = torch.nn.GRU(32, 32)
    reference.load_state_dict({f"{k}_l0": v for k, v in network.gru.state_dict().items()})
    features = torch.randn(1, 3, 32)
    expected = network.classifier(reference(features[0, [1, 0]])[1])
    found = network.head([features], torch.tensor([[[0.0, 4, -1]]]), torch.zeros(1))
    assert torch.allclose(found, expected, atol=1e-5)
