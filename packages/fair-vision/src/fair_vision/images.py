"""From a file, bytes or an array to an upright RGB image."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fair_core.encoding import Unreadable
from fair_vision.media import opened

# Not every format that Pillow knows: for EPS it would run Ghostscript on the file.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000")
_LONGEST = 200  # Times the short side. Scaling that side up to the model's size would fill the memory.


def read_image(cell: Any, sketch: bool = False) -> Image.Image:
    """With `sketch`, a JPEG is decoded at an eighth of its size, which still shows any damage."""
    if isinstance(cell, np.ndarray):
        image = to_rgb(_from_array(cell))
    else:
        with opened(cell, "an image") as file:
            try:
                image = Image.open(file, formats=_FORMATS)
            except UnidentifiedImageError:
                raise Unreadable("is not an image in a known format") from None
            if sketch and max(image.size) < _LONGEST * min(image.size):
                image.draft(None, (1, 1))
            image = to_rgb(image)
    if max(image.size) > _LONGEST * min(image.size):
        raise Unreadable(f"the image is a sliver of {image.width} × {image.height} pixels")
    return image


def to_rgb(image: Image.Image) -> Image.Image:
    """As a viewer shows it: turned as its EXIF tag says, and on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip 16-bit and float pixels, not scale them.
        pixels = np.asarray(image)
        image = _from_array(pixels if image.mode == "F" else pixels.clip(0, 65535).astype(np.uint16))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] > 4 >= len(pixels):
        pixels = pixels.transpose(1, 2, 0)
    if (
        pixels.ndim not in (2, 3)
        or not pixels.size
        or pixels[0, 0].size > 4
        or pixels.dtype.kind not in "biuf"
    ):
        raise Unreadable(
            f"an array of {pixels.dtype} with the shape {pixels.shape} is not an image, "
            "which has a height, a width and up to 4 channels"
        )
    if pixels.dtype != np.uint8:
        pixels = (pixels * np.float32(255 / _white(pixels))).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels)


def _white(pixels: np.ndarray) -> int:
    """The top of an array's scale. Floats may overshoot it a little, as they do after resampling."""
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        return 65535
    white = 1 if pixels.dtype.kind in "bf" and high < 2 else 255
    if not -0.2 * white <= low <= high <= 1.2 * white:
        raise Unreadable(f"the pixels run from {low:g} to {high:g}, not from 0 to 1 or from 0 to 255")
    return white
