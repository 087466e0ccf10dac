"""Encoders: from one prepared observation to a vector."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from freshbeam import privacy
from freshbeam.errors import UserError, unknown
from freshbeam.models.devices import mixed_precision
from freshbeam.registry import OWN, Registry

# Each entry takes the observation's shape: (height, width, 3) of uint8, or (numbers,).
# It returns a module with a `width`.
ENCODERS = Registry("encoder")

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
BACKBONES = {"resnet18": "resnet18.tv_in1k"}  # torchvision's weights, not timm's default


class Normalise(nn.Module):
    """From uint8 (n, height, width, 3) to standardised (n, 3, height, width), channels last."""

    scale: Tensor
    shift: Tensor

    def __init__(
        self, width: int, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
    ) -> None:
        super().__init__()
        # Repeated along a row of pixels: broadcasting over three channels does not vectorise.
        spread = torch.tensor(std).repeat(width, 1)
        self.register_buffer("scale", 1 / (255 * spread), persistent=False)
        self.register_buffer("shift", -torch.tensor(mean) / spread, persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        pixels = frames.to(torch.float32, copy=True)
        return pixels.mul_(self.scale).add_(self.shift).permute(0, 3, 1, 2)


@ENCODERS.add("mlp")
class Mlp(nn.Sequential):
    def __init__(self, shape: tuple[int, ...], width: int = 256) -> None:
        if len(shape) != 1:
            raise UserError("The encoder mlp is for GPS and boxes. Use resnet18 or compact.")
        sizes = (shape[0], width, width)
        super().__init__(*(m for size in sizes for m in (nn.Linear(size, width), nn.ReLU())))
        self.width = width


def convolution(inputs: int, outputs: int, kernel: int, **options: Any) -> list[nn.Module]:
    padding = kernel // 2 * options.get("dilation", 1)
    layer = nn.Conv2d(inputs, outputs, kernel, padding=padding, bias=False, **options)
    return [layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Separable(nn.Module):
    """A depthwise-separable block: residual at equal width, else of stride 2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.residual = inputs == outputs
        depthwise = convolution(inputs, inputs, 3, stride=1 if self.residual else 2, groups=inputs)
        self.layers = nn.Sequential(*depthwise, *convolution(inputs, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.residual else self.layers(x)


class Compact(nn.Module):
    """The paper's student (its Figure 2): 60,704 parameters."""

    width = 256

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.normalise = Normalise(shape[1])
        widths = (16, 32, 64, 64, 128, 256)
        blocks = map(Separable, widths, widths[1:])
        self.layers = nn.Sequential(*convolution(3, 16, 3, stride=2), *blocks)
        self.excite = nn.Sequential(
            nn.Linear(256, 16, bias=False), nn.ReLU(), nn.Linear(16, 256, bias=False), nn.Sigmoid()
        )

    def forward(self, frames: Tensor) -> Tensor:
        # A channel's gate is the same at every pixel, so it can follow the pooling.
        pooled = self.layers(self.normalise(frames)).mean((2, 3))
        return pooled * self.excite(pooled)


@ENCODERS.add("compact")
def compact(shape: tuple[int, ...]) -> nn.Module:
    return Compact(shape) if len(shape) == 3 else Mlp(shape, 32)


class Backbone(nn.Module):
    """A timm model without its classifier; with `maps`, its last feature map of stride 16."""

    def __init__(self, name: str, shape: tuple[int, ...], pretrained: bool, maps: bool = False):
        super().__init__()
        privacy.opt_out("huggingface_hub")
        import timm  # takes a second, which other models need not wait

        check_encoder(name)
        name = BACKBONES.get(name, name)
        if len(shape) != 3:
            raise UserError(f"The encoder {name} is for camera frames. Use mlp or compact.")
        options: dict[str, Any] = {"features_only": True} if maps else {"num_classes": 0}
        try:
            config = timm.get_pretrained_cfg(name)
            if config and config.fixed_input_size:
                options["img_size"] = shape[:2]
            if maps:
                sketch: Any = timm.create_model(name, **options)
                strides = sketch.feature_info.reduction()
                options["out_indices"] = [max(i for i, s in enumerate(strides) if s <= 16)]
            model = cast(Any, timm.create_model(name, pretrained=pretrained, **options))
        except Exception as error:
            raise UserError(
                f"{name} could not be built with its pretrained weights "
                f"({str(error).strip().splitlines()[0]}). They come from huggingface.co: connect "
                "once, or copy a Hugging Face cache that has them and set HF_HOME. The encoders "
                "compact and spot need no download."
            ) from error
        self.model: Any = model
        source = model.pretrained_cfg
        self.normalise = Normalise(shape[1], source["mean"], source["std"])
        self.channels_last = getattr(model, "output_fmt", None) == "NHWC"  # as Swin's maps are
        if maps:
            self.width = model.feature_info.channels()[0]
        else:
            self.width = getattr(model, "head_hidden_size", None) or model.num_features

    def forward(self, frames: Tensor) -> Tensor:
        pixels = self.normalise(frames)
        with mixed_precision(self, pixels):
            output = self.model(pixels)
        if not isinstance(output, list):
            return output.float()
        return (output[0].permute(0, 3, 1, 2) if self.channels_last else output[0]).float()


def check_encoder(name: str | None) -> None:
    known = [*ENCODERS, *BACKBONES, "spot"]
    if name and name not in known:
        privacy.opt_out("huggingface_hub")
        import timm

        # A prefix such as hf-hub: would let a model file make timm fetch what it names.
        if ":" in name or not timm.is_model(name):
            remedy = f"Any timm backbone works too. {OWN}"
            raise unknown("encoder", name, known, remedy)


def make_encoder(name: str, shape: tuple[int, ...], pretrained: bool) -> nn.Module:
    if name == "spot":
        raise UserError("The encoder spot is the anytime recipe's. Use resnet18, mlp or compact.")
    return ENCODERS[name](shape) if name in ENCODERS else Backbone(name, shape, pretrained)
