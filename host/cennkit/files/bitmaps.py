"""What the pixels of a PNG, TIFF, JPEG or the like mean, in each of Pillow's modes."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from cennkit.files.arrays import decoding
from cennkit.model.errors import InputError
from cennkit.model.image import MAX_SIDE, Floats, check_shape
from cennkit.storage.text import PathName

# Their first frame is the whole picture: the others are a camera's previews, or layers.
_COMPOSITES = ("MPO", "PSD")


def open_bitmap(path: PathName) -> Image.Image:
    """The decoded picture, turned as a viewer shows it."""
    with decoding("an image"), warnings.catch_warnings(action="ignore"), Path(path).open("rb") as f:
        try:
            picture = Image.open(f)
        except Image.DecompressionBombError:
            raise InputError(f"it is larger than the limit of {MAX_SIDE}x{MAX_SIDE}") from None
        except UnidentifiedImageError:
            raise InputError("not an image; give PNG, TIFF, JPEG, BMP, .npy or .txt") from None
        check_shape((picture.height, picture.width))
        if picture.format not in _COMPOSITES and getattr(picture, "is_animated", False):
            raise InputError("it holds several pages or frames; save the one you want by itself")
        ImageOps.exif_transpose(picture, in_place=True)
    return picture


def darkness(picture: Image.Image) -> Floats:
    """+1 for black and −1 for white, linearly, with anything transparent laid over white."""
    if picture.mode[0] in "IF":
        levels = np.asarray(picture, np.float32)
        white = _white_level(picture, levels)
        opacity = levels != picture.info["transparency"] if picture.has_transparency_data else 1
        if getattr(picture, "tag_v2", {}).get(Tag.PhotometricInterpretation) == 0:
            levels = white - levels  # Pillow undoes "white is zero" only up to 8 bits.
    elif picture.has_transparency_data:
        grey, alpha = picture.convert("RGBA").convert("LA").split()
        levels, white = np.asarray(grey, np.float32), 255
        opacity = np.asarray(alpha, np.float32) / 255
    else:
        grey = picture.getchannel("L") if picture.mode == "LAB" else picture.convert("L")
        levels, white, opacity = np.asarray(grey, np.float32), 255, 1
    if white > 1 and (levels.min(), levels.max()) == (0, 1):
        raise InputError(
            f"it holds only the levels 0 and 1 of {white}, which are both black; "
            f"if it is a mask, save it with 0 for black and {white} for white"
        )
    ink = white - levels
    ink *= opacity
    if not ink.any() and np.ptp(np.asarray(opacity, np.float32)):
        raise InputError("it is white on a transparent ground, so blank; give it a background")
    ink /= white / 2
    ink -= 1
    return np.asarray(ink, np.float32)


def _white_level(picture: Image.Image, levels: Floats) -> int:
    if picture.mode.startswith("I;16") or (picture.mode, picture.format) == ("I", "PPM"):
        (bits,) = getattr(picture, "tag_v2", {}).get(Tag.BitsPerSample, (16,))
        return int(2**bits - 1)
    low, high = levels.min(), levels.max()
    if low >= 0 and picture.mode == "F" and high <= 1:
        return 1
    if low >= 0 and high in (255, 65535):
        return int(high)
    raise InputError(
        f"its values run from {low:g} to {high:g}, and it does not say which is white; "
        "save it with 8 or 16 unsigned bits, or as .npy with floats in [-1, 1]"
    )
