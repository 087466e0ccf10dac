"""Turning a camera frame, in any form it arrives in, into pixels of a fixed size."""

import io
import os
import re
import stat
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from freshbeam import limits
from freshbeam.conventions import Array
from freshbeam.errors import Rejected

# Others, such as EPS, hand the file to an outside program.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
BLOCK = 8  # pixels along a JPEG's block
MARGIN = 4  # rows more, which resizing and a JPEG's colours reach into
BLANK_RANGE = 8  # grey levels between the darkest and brightest pixel


def decode(
    frame: Any, size: tuple[int, int], coarse: bool = False, rows: int | None = None
) -> Array:
    """RGB pixels shaped (height, width, 3), from an array, an image's bytes or its path.

    `coarse` lets a large JPEG be decoded at an eighth of its size. That is faster, but may differ
    by a grey level from decoding it whole, which is enough to move the paper's models. With
    it, only so many `rows` from the top need be right, and a JPEG is decoded no further.
    """
    try:
        image = _shrink(_open(frame), size, coarse, rows)
    except Rejected:
        raise
    except FileNotFoundError:
        raise Rejected("file not found") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Rejected(f"over {limits.IMAGE_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, TypeError):
        raise Rejected("truncated or not an image") from None
    pixels = np.asarray(image)
    green = pixels[::2, ::2, 1]
    if green.max() - green.min() <= BLANK_RANGE and np.ptp(pixels, (0, 1)).max() <= BLANK_RANGE:
        raise Rejected("blank")
    return pixels


def _open(frame: Any) -> Image.Image:
    if isinstance(frame, Image.Image):
        frame = np.asarray(_upright(frame).convert("RGB"))
    if isinstance(frame, np.ndarray):
        if frame.dtype == np.uint16 and frame.size:
            raise _too_deep(int(frame.max()))
        if frame.dtype != np.uint8 or frame.ndim not in (2, 3) or not frame.size:
            raise Rejected("not an RGB array of uint8, shaped (height, width, 3)")
        return Image.fromarray(frame)
    if isinstance(frame, str | os.PathLike):
        status = Path(frame).stat()
        # A pipe or a device would never finish.
        if not stat.S_ISREG(status.st_mode) or status.st_size > limits.IMAGE_BYTES:
            raise Rejected(f"not a file of at most {limits.IMAGE_BYTES:,} bytes")
        frame = Path(frame).read_bytes()
    if not isinstance(frame, bytes | bytearray | memoryview):
        raise Rejected("not an array, an image's bytes or a path")
    image = Image.open(io.BytesIO(frame), formats=FORMATS)
    image.decodermaxblock = len(frame)  # one read, not many
    return _upright(image)


def _upright(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it. Refuses one whose pixels would not survive as 8 bits."""
    _check_size(image)
    tiles = getattr(image, "tile", None)
    if image.mode == "F":
        raise Rejected("32-bit floating-point pixels; save frames with 8 bits")
    if image.mode.startswith("I"):
        stated = re.search(r"'L', (\d+)\)", str(tiles))  # PGM: Pillow stretches it to 16 bits
        raise _too_deep(int(stated[1]) if stated else int(np.asarray(image).max()))
    # Of 16-bit colours Pillow keeps the upper byte, which 10 or 12 bits leave nearly black.
    deep = tiles and re.search(r";16[BLN]", str(tiles[0][3]))
    if deep and (brightest := int(np.asarray(image.convert("RGB")).max())) < 64:
        raise _too_deep(256 * brightest + 255)
    turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return (ImageOps.exif_transpose(image) or image) if turned else image


def _too_deep(brightest: int) -> Rejected:
    bits = next((bits for bits in (10, 12, 14, 16) if brightest < 2**bits), 32)
    return Rejected(f"{bits}-bit pixels; save frames with 8 bits")


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > limits.IMAGE_PIXELS:
        raise Rejected(f"over {limits.IMAGE_PIXELS:,} pixels")


def _shrink(
    image: Image.Image, size: tuple[int, int], coarse: bool, rows: int | None
) -> Image.Image:
    """Average blocks of pixels, then resize."""
    width, height = image.size
    _check_size(image)
    blocks = max(width // size[0], 1), max(height // size[1], 1)
    coarse = coarse and min(blocks) >= BLOCK
    if coarse:
        image.draft("RGB", (width // BLOCK, height // BLOCK))
        if rows and image.format == "JPEG":
            image = _top(image, (rows + MARGIN) * height // size[1])
    if image.mode != "RGB":
        image = image.convert("RGB")
    if not coarse:
        image = image.reduce(blocks)
    elif image.size == (width, height):  # not a JPEG, whose decoder has done this
        image = image.reduce(BLOCK)
    return image.resize(size, Image.Resampling.BILINEAR)


def _top(image: Any, height: int) -> Image.Image:
    """A drafted JPEG with only its first `height` pixels decoded, and black below them.

    Pillow cannot stop early, so the header is told that the picture ends there.
    """
    content, place = image.fp.getvalue(), 2
    while content[place : place + 1] == b"\xff" and content[place + 1] not in (0xC0, 0xDA):
        place += 2 + int.from_bytes(content[place + 2 : place + 4], "big")
    baseline, whole = content[place : place + 2] == b"\xff\xc0", content.endswith(b"\xff\xd9")
    field = slice(place + 5, place + 7)
    if not (baseline and whole and height < int.from_bytes(content[field], "big")):
        return image
    shorter = b"".join((content[: field.start], height.to_bytes(2, "big"), content[field.stop :]))
    top = _open(shorter)
    top.draft("RGB", (image.width - 1, 1))
    if top.width != image.width:
        return image
    return top.crop((0, 0, image.width, image.height))


def checksum(pixels: Array) -> int:
    return zlib.crc32(pixels.data)
