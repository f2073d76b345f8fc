"""A folder of labelled images, which holds one folder for each class."""

from pathlib import Path

from cennkit.files.images import load_image
from cennkit.model.errors import InputError
from cennkit.model.image import Floats
from cennkit.storage.text import PathName

MAX_PIXELS = 1 << 24

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def load_classes(folder: PathName) -> dict[str, list[Floats]]:
    """The images of each class, by name. Hidden and system files are passed over."""
    classes: dict[str, list[Floats]] = {}
    pixels = 0
    for label in filter(Path.is_dir, _contents(Path(folder))):
        classes[label.name] = []
        for path in _contents(label):
            classes[label.name].append(image := load_image(path))
            if (pixels := pixels + image.size) > MAX_PIXELS:
                raise InputError(
                    f"the images in {folder} have over {MAX_PIXELS} pixels; shrink them"
                )
    if not classes:
        raise InputError(
            f"{folder} holds no folders; put the images of each class in one that is named for it"
        )
    return classes


def _contents(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from None
    return [p for p in paths if not p.name.startswith(".") and p.name.lower() not in _LITTER]
