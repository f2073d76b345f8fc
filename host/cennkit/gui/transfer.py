"""Files to and from the browser. They pass through a scratch folder under names of our own."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from cennkit.files.images import load_image
from cennkit.gui.form import parse_size
from cennkit.model.errors import InputError
from cennkit.model.image import Floats
from cennkit.model.size import Size


def read_upload(name: str, content: bytes) -> Floats:
    """The image in a file that was sent. Its `name` only tells the format."""
    suffix = next((s for s in (".txt", ".npy") if name.lower().endswith(s)), "")
    with TemporaryDirectory() as folder:
        path = Path(folder, f"image{suffix}")
        path.write_bytes(content)
        try:
            image = load_image(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    parse_size(Size(*image.shape))
    return image


def written_by(save: Callable[[Path], None], kind: str) -> bytes:
    """The file that `save` writes, where `kind` is an extension such as "png"."""
    with TemporaryDirectory() as folder:
        save(path := Path(folder, f"file.{kind}"))
        return path.read_bytes()
