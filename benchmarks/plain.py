"""The paper as plain PyTorch would have it: every slot decodes its frame and runs the whole model.

It borrows freshbeam's layer definitions, so that both sides do the same arithmetic.

    python benchmarks/plain.py      # serves the student over a pipe, like `freshbeam predict`
"""

import io
import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from freshbeam.models.encoders import IMAGENET_MEAN, IMAGENET_STD, Compact, Mlp
from freshbeam.models.paper import PaperNetwork

BEAMS = 32
MEAN, STD = (torch.tensor(values).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))


def to_tensor(file):
    image = Image.open(file).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
    return (torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous() / 255 - MEAN) / STD


class Model(nn.Module):
    def __init__(self, encoder, sensor="camera", fusion="gate", window=1):
        super().__init__()
        if sensor == "gps":
            module = Mlp((2,), 32 if encoder == "compact" else 256)
        elif encoder == "compact":
            module = Compact((224, 224, 3))
            module.normalise = nn.Identity()
        else:
            import timm

            module = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0)
            module.width = 512
        self.network = PaperNetwork(module, fusion, window, BEAMS)
        # freshbeam's GRU chooses bf16 in training mode, and has no other use for the mode.
        self.train()

    def train(self, mode=True):
        super().train(mode)
        self.network.training = False
        return self

    def forward(self, observations, ages):
        features = self.network.encoders[0](observations.flatten(0, 1))
        return self.network.head([features.unflatten(0, ages.shape)], ages[:, None], ages[:, 0])


class Slots(Dataset):
    def __init__(self, recording, sensor, rows, budget, window=1):
        self.seen, self.labels = recording.observations[sensor], recording.labels
        if sensor == "gps":
            self.seen = torch.tensor((self.seen - self.seen.mean(0)) / self.seen.std(0)).float()
        self.sensed = np.flatnonzero(
            np.diff(np.floor(np.arange(len(recording) + 1) * budget + 1e-9))
        )
        self.rows, self.window = rows[rows >= self.sensed[window - 1]], window

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        newest = np.searchsorted(self.sensed, row, "right")
        history = self.sensed[newest - self.window : newest][::-1]
        seen = [self.seen[past] for past in history]
        observations = [each if torch.is_tensor(each) else to_tensor(each) for each in seen]
        return torch.stack(observations), torch.tensor(row - history).float(), self.labels[row]


def loader(slots, workers, shuffle):
    starts = np.arange(0, len(slots), 64)
    starts = np.random.default_rng(0).permutation(starts) if shuffle else starts
    batches = [list(range(start, min(start + 64, len(slots)))) for start in starts]
    return DataLoader(slots, batch_sampler=batches, num_workers=workers)


@torch.no_grad()
def evaluate(model, slots, workers=0, device="cpu"):
    model.eval()
    total = 0.0
    for observations, ages, labels in loader(slots, workers, False):
        logits = model(observations.to(device), ages.to(device))
        total += functional.cross_entropy(logits, labels.to(device), reduction="sum").item()
    return total / len(slots)


def train(model, slots, validation, epochs, teacher=None, workers=0, device="cpu"):
    optimizer = torch.optim.Adam(model.to(device).parameters(), 1e-3, weight_decay=1e-4)
    for _ in range(epochs):
        model.train()
        for batch in loader(slots, workers, True):
            observations, ages, labels = (tensor.to(device) for tensor in batch)
            logits = model(observations, ages)
            loss = functional.cross_entropy(logits, labels)
            if teacher:
                with torch.no_grad():
                    taught = teacher.to(device).eval()(observations, ages)
                loss = (loss + functional.mse_loss(logits, taught)) / 2
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        evaluate(model, validation, workers, device)


class Server:
    """Decodes a frame when one arrives, and runs the whole student in every slot."""

    def __init__(self):
        self.model = Model("compact").eval()
        self.frame, self.age = torch.zeros(3, 224, 224), 0

    @torch.inference_mode()
    def step(self, camera=None):
        self.age += 1
        if camera is not None:
            self.frame, self.age = to_tensor(io.BytesIO(camera)), 0
        logits = self.model(self.frame[None, None], torch.tensor([[float(self.age)]]))
        top = logits[0].softmax(0).topk(5)
        return {
            "beams": top.indices.tolist(),
            "probabilities": top.values.tolist(),
            "age": self.age,
        }


if __name__ == "__main__":
    torch.set_num_threads(1)
    server = Server()
    for line in sys.stdin:
        path = json.loads(line).get("camera")
        print(json.dumps(server.step(path and Path(path).read_bytes())), flush=True)
