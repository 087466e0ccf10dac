"""Training and scoring work in a host that has set torch up its own way, and leave it so."""

import json

import pytest
import torch

import freshbeam
from freshbeam import UserError
from freshbeam.models import devices

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"
HOST = """
import ctypes, gc, json, logging, sys, warnings, torch, freshbeam, onnxscript, torch.onnx, timm
import torch._dynamo

backends, cudnn = torch.backends, torch.backends.cudnn
backends.fp32_precision, cudnn.conv.fp32_precision, cudnn.benchmark = "tf32", "ieee", True
opened = []
sys.addaudithook(lambda event, args: event == "ctypes.dlsym" and opened.append(args[1]))
torch.cuda.manual_seed_all = lambda seed: opened.append("every GPU")

def state():
    flags = [each.fp32_precision for each in (backends, cudnn.conv, cudnn.rnn)]
    flags += [cudnn.benchmark, cudnn.deterministic, cudnn.enabled, torch.get_num_threads()]
    rest = [gc.get_threshold(), logging.getLogger("torch.onnx").level, str(warnings.filters)]
    return [flags, rest, torch.get_rng_state().sum().item(), {"mallopt", "every GPU"} & {*opened}]

data, out = sys.argv[1:]
for settings in ({}, {"recipe": "paper", "encoder": "compact", "frame_size": 48}):
    for _ in "12":  # libraries add warning filters when they are first imported
        before = state()
        model = freshbeam.train(data, epochs=1, device="cpu", **settings)
        freshbeam.evaluate(model, data, device="cpu")
        after = state()
        assert after[0] == before[0] and after[2:] == before[2:], (before, after)
    assert after == before, (before, after)
freshbeam.export(model, out)
assert state()[0] == before[0]
print(json.dumps(before[0][:5]))
"""


def test_a_hosts_settings_are_put_up_with_and_kept(python, short_street, tmp_path):
    done = python("-c", HOST, short_street, tmp_path / "model.onnx")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["tf32", "ieee", "tf32", True, False]


def test_a_gpu_without_kernels_is_passed_over_unless_it_was_named(monkeypatch, caplog, ramp):
    ones = torch.ones

    def failing(*size, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError(f"{NO_KERNELS}\nCUDA kernel errors might be reported later.")
        return ones(*size, device=device, **options)

    monkeypatch.setattr(torch, "ones", failing)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.choose_device(None) == devices.choose_device(None) == torch.device("cpu")
    assert caplog.text.count(NO_KERNELS) == 1
    with pytest.raises(UserError, match=f"{NO_KERNELS}.*--device cpu"):
        freshbeam.train(ramp(), recipe="paper", device="cuda")


def test_a_gpu_convolves_in_float32_only_while_it_encodes():
    before = torch.backends.cudnn.conv.fp32_precision
    with devices.exact(torch.device("cuda")):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee" != before
    assert torch.backends.cudnn.conv.fp32_precision == before


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_cuda_keeps_the_callers_random_state(ramp, device):
    before = torch.cuda.get_rng_state()
    freshbeam.train(ramp(), recipe="paper", epochs=1, device=device)
    assert torch.equal(torch.cuda.get_rng_state(), before)
