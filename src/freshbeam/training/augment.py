"""What true scenes do to a frame and a short recording does not show."""

import torch
from torch import Tensor
from torch.nn import functional

SHIFT = 0.03  # of the half-width: a mast sways, a camera is knocked
REPAINTED = 12  # one frame in so many has vehicles of another colour


def _uniform(low: float, high: float, *shape: int, like: Tensor) -> Tensor:
    # Drawn on the CPU, so that a seed gives the same frames on every device.
    return torch.empty(shape).uniform_(low, high).to(like.device)


def _field(low: float, high: float, rows: int, columns: int, like: Tensor) -> Tensor:
    """A smooth random surface over each frame."""
    coarse = _uniform(low, high, len(like), 1, rows, columns, like=like)
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear")


def _patches(count: int, width: float, height: float, sharp: float, like: Tensor) -> Tensor:
    """Masks (n, count, height, width) of random soft rectangles, up to these parts of the width."""

    def side(pixels: int, size: float) -> Tensor:
        axis = torch.linspace(0, 1, pixels, device=like.device)
        centre = _uniform(0, 1, len(like), count, 1, like=like)
        half = _uniform(size / 8, size / 2, len(like), count, 1, like=like)
        return (-sharp * ((axis - centre).abs() / half - 1)).sigmoid()

    rows, columns = like.shape[2:]
    return side(rows, height * columns / rows)[..., None] * side(columns, width)[..., None, :]


def augment(frames: Tensor, street: Tensor) -> tuple[Tensor, Tensor]:
    """Frames (n, height, width, 3) as another hour might show them, and how far each moved.

    That is along x and y, in halves of the width and of the height.
    """
    x = frames.permute(0, 3, 1, 2).float().contiguous()
    n = len(x)
    street = street.permute(2, 0, 1)
    # Whatever moves is lit differently at each place, whatever the street does.
    moving = ((x - street).abs().sum(1, keepdim=True) / 30 - 0.5).clamp(0, 1)
    gain = _uniform(-0.9, 0.4, n, 1, 1, 1, like=x) + _uniform(-0.2, 0.2, n, 3, 1, 1, like=x)
    painted = x * gain.exp()
    # Seldom, so that cars of other colours are found, yet score lower than the user's.
    some = slice(REPAINTED - 1, None, REPAINTED)
    mixtures = _uniform(-2, 2, n, 3, 3, like=x).softmax(2) * _uniform(0.75, 1.8, n, 1, 1, like=x)
    painted[some] = torch.einsum("nab,nbhw->nahw", mixtures[some], x[some])
    x = torch.lerp(x, painted, moving)
    x = torch.lerp(street, x, _uniform(0.6, 1.2, n, 1, 1, 1, like=x))
    # Passers-by and other traffic, then lamps and headlights.
    colour = _uniform(0, 1, n, 3, 1, 1, like=x) * _uniform(0, 1, n, 1, 1, 1, like=x) ** 2 * 255
    x = torch.lerp(x, colour, _patches(1, 0.14, 0.08, 8, x).amax(1, keepdim=True))
    lamps = _patches(2, 0.05, 0.045, 4, x).sum(1, keepdim=True) * _uniform(
        0, 200, n, 3, 1, 1, like=x
    )
    glow = _patches(1, 0.4, 0.085, 3, x).sum(1, keepdim=True) * _uniform(
        -0.6, 1, n, 1, 1, 1, like=x
    )
    # Shadows, exposure and white balance.
    shade = (20 * _field(-1, 0.5, 2, 8, x)).sigmoid() * _uniform(0, 0.9, n, 1, 1, 1, like=x)
    exposure = _uniform(-0.8, 0.5, n, 1, 1, 1, like=x) + _uniform(-0.1, 0.1, n, 3, 1, 1, like=x)
    x = (x + lamps) * (glow - shade + _field(-0.3, 0.3, 2, 6, x)).exp() * exposure.exp()
    x = 255 * (x / 255).clamp(1e-4, 1) ** _uniform(0.8, 1.25, n, 1, 1, 1, like=x)
    x = x + torch.randn(x.shape[1:]).to(x.device) * _uniform(-4, 4, n, 1, 1, 1, like=x)
    moved = _uniform(-SHIFT, SHIFT, n, 2, like=x) * _uniform(0, 1, n, 1, like=x)
    moved[:, 1] *= x.shape[3] / x.shape[2]  # as many pixels up as across, even in a narrow band
    motion = torch.cat([torch.eye(2, device=x.device).expand(n, 2, 2), -moved[..., None]], 2)
    grid = functional.affine_grid(motion, list(x.shape), align_corners=False)
    x = functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
    return x.clamp(0, 255).permute(0, 2, 3, 1).contiguous(), moved


def overlay(frames: Tensor, others: Tensor, street: Tensor) -> Tensor:
    """Frames with the vehicles of both: at each pixel, the one that is less like the street."""
    lead = ((others - street).abs() - (frames - street).abs()).sum(-1)
    shown = functional.avg_pool2d(lead, 3, 1, 1) > 0
    return torch.where(shown[..., None], others, frames)
