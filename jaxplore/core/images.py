"""Arrays as pictures that a web page can hold."""

import base64
import io

import numpy as np
from jaxtyping import UInt8
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb
from PIL import Image

Images = UInt8[np.ndarray, "images height width channels"]

_MAGMA = np.ascontiguousarray(colormaps["magma"](np.arange(256), bytes=True)[:, :3])


def coloured(images: Images) -> UInt8[np.ndarray, "images height width 3"]:
    """Convert images to RGB.

    One channel goes through a colour map, three are red, green and blue, and any other number
    become hues that are added up.
    """
    channels = images.shape[-1]
    if channels == 1:
        return _MAGMA.take(images[..., 0], axis=0)  # several times as fast as an index
    if channels == 3:
        return images
    hues = hsv_to_rgb([(0.07 + channel / channels, 1, 1) for channel in range(channels)])
    return (images @ hues.astype(np.float32)).clip(0, 255).astype(np.uint8)


def picture(image: np.ndarray, side: int) -> Image.Image:
    made = Image.fromarray(coloured(image[None])[0])
    made.thumbnail((side, side), Image.Resampling.BOX)
    return made


def small_picture(image: np.ndarray) -> str:
    return as_address(webp([picture(image, 128)], quality=85))


def lossless(image: np.ndarray) -> str:
    return as_address(webp([Image.fromarray(image)], lossless=True))


def animation(images: np.ndarray, durations: list[int]) -> str:
    frames = [picture(image, 192) for image in images]
    return as_address(webp(frames, save_all=True, duration=durations, loop=0))


def strip(images: np.ndarray, side: int) -> str:
    """Square images side by side, as the data URL of one WebP picture."""
    made = Image.fromarray(np.hstack(list(coloured(images))))
    made = made.resize((side * len(images), side), Image.Resampling.BOX)
    return as_address(webp([made], quality=60))


def as_address(file: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(file).decode()


def webp(frames: list[Image.Image], **options: object) -> bytes:
    quality = 90 if max(frames[0].size) <= 64 else 65  # a small one is shown enlarged
    file = io.BytesIO()
    options = {"quality": quality, "method": 2} | options
    frames[0].save(file, "WEBP", append_images=frames[1:], **options)
    return file.getvalue()
