"""What the base station's camera sees."""

import colorsys
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw

from freshbeam.conventions import FloatArray
from freshbeam.simulation.traffic import CAR, HEADING, HUE, RED, Traffic, X, Y

WIDTH, HEIGHT = 960, 540
FOCAL = 390.0  # pixels
HORIZON = 170.0
MAST = 7.0  # metres
USER_COLOUR = (200, 35, 35)

Metres = TypeVar("Metres", float, FloatArray)


def _row(y: Metres) -> Metres:
    return HORIZON + FOCAL * MAST / y


def box(x: Metres, y: Metres) -> tuple[Metres, Metres, Metres, Metres]:
    """A car's left, top, right and bottom, in pixels."""
    scale = FOCAL / y
    left = WIDTH / 2 + scale * (x - CAR[0] / 2)
    return left, _row(y) - scale * CAR[1], left + scale * CAR[0], _row(y)


def detection(x: FloatArray, y: FloatArray) -> FloatArray:
    """The same as YOLO gives it, along a last axis: centre and size, in fractions of the frame."""
    left, top, right, bottom = box(x, y)
    pixels = np.stack([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top], -1)
    return pixels / [WIDTH, HEIGHT, WIDTH, HEIGHT]


def street(rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), (150, 185, 220))
    draw = ImageDraw.Draw(image)
    ground, left = _row(32), 0
    while left < WIDTH:
        width, top = int(rng.integers(70, 150)), int(rng.integers(50, 170))
        grey = int(rng.integers(120, 190))
        draw.rectangle((left, top, left + width, ground), (grey + 12, grey, grey - 12))
        for x in range(left + 10, left + width - 16, 24):
            for y in range(top + 12, int(ground) - 24, 30):
                draw.rectangle((x, y, x + 12, y + 16), (55, 70, 90))
        left += width
    for far, colour in ((32, (160, 155, 145)), (23, (75, 75, 80)), (13.5, (95, 125, 75))):
        draw.rectangle((0, _row(far), WIDTH, HEIGHT), colour)  # pavement, road, grass
    for x in range(0, WIDTH, 90):
        draw.rectangle((x, _row(17.5), x + 45, _row(17.5) + 2), (225, 225, 215))
    texture = rng.normal(0, 6, (HEIGHT, WIDTH, 1))
    return Image.fromarray((np.asarray(image) + texture).clip(0, 255).astype(np.uint8))


def _car(draw: ImageDraw.ImageDraw, x: float, y: float, heading: float, hue: float) -> None:
    paint = tuple(int(255 * each) for each in colorsys.hsv_to_rgb(hue, 0.5, 0.7))
    colour = USER_COLOUR if hue == RED else paint
    left, top, right, bottom = box(x, y)

    def part(back: float, high: float, front: float, low: float) -> tuple[float, ...]:
        ends = sorted(0.5 + heading * (along - 0.5) for along in (back, front))
        x0, x1 = (left + end * (right - left) for end in ends)
        return x0, top + high * (bottom - top), x1, top + low * (bottom - top)

    draw.rounded_rectangle(part(0.15, 0, 0.7, 0.5), 6, colour)
    draw.rectangle(part(0.22, 0.1, 0.64, 0.38), (40, 55, 70))
    draw.rounded_rectangle(part(0, 0.4, 1, 0.85), 5, colour)
    draw.rectangle(part(0.95, 0.48, 1, 0.6), (255, 250, 200))
    for wheel in (0.12, 0.72):
        draw.ellipse(part(wheel, 0.6, wheel + 0.15, 1), (20, 20, 20))


def frame(background: Image.Image, traffic: Traffic, slot: int) -> Image.Image:
    image = background.copy()
    draw = ImageDraw.Draw(image)
    for car in sorted(traffic.at(slot), key=lambda car: -car[Y]):
        _car(draw, *car[[X, Y, HEADING, HUE]])
    # Clouds pass within a drive; the light's strength and colour change over many.
    time = traffic.seconds[slot]
    light = 0.85 + 0.2 * np.sin(time / 97) + 0.06 * np.sin(time / 1.7)
    tint = 1 + 0.08 * np.sin(time / 151) * np.array([1, 0, -1])
    return image.point(
        np.outer(light * tint, np.arange(256)).clip(0, 255).astype(int).ravel().tolist()
    )
