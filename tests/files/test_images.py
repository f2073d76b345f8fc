import contextlib
import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cennkit import InputError, load_image, save_image
from cennkit.files.images import check_image_path

BLACK = np.kron([[1, 0, 0], [1, 1, 0]], np.ones((8, 8))).astype(bool)
BIPOLAR = np.where(BLACK, 1, -1)
PAPER = Image.fromarray(~BLACK).convert("L")
WHITE_IS_ZERO, ORIENTATION = {"tiffinfo": {262: 0}}, 274


def levels(black, white, dtype):
    return Image.fromarray(np.where(BLACK[..., None], black, white).astype(dtype).squeeze())


def indexed(palette):
    picture = levels(1, 0, "u1")
    picture.putpalette(palette)
    return picture


PICTURES = {
    "one-bit.png": (PAPER.convert("1"), {}),
    "one-bit.pbm": (PAPER.convert("1"), {}),
    "one-bit.bmp": (PAPER.convert("1"), {}),
    "fax.tif": (PAPER.convert("1"), {"compression": "group4", **WHITE_IS_ZERO}),
    "grey.png": (PAPER, {}),
    "misnamed.jpg": (PAPER, {"format": "PNG"}),
    "16-bit.png": (levels(0, 65535, "u2"), {}),
    "16-bit.pgm": (levels(0, 65535, "u2"), {}),
    "16-bit-big-endian.tif": (levels(0, 65535, ">u2"), {}),
    "16-bit-inverted.tif": (levels(65535, 0, "u2"), WHITE_IS_ZERO),
    "16-bit-keyed.png": (levels(0, 300, "u2"), {"transparency": 300}),
    "32-bit.tif": (levels(0, 255, "i4"), {}),
    "float.tif": (levels(0, 1, "f4"), {}),
    "colour.png": (PAPER.convert("RGB"), {}),
    "cmyk.tif": (PAPER.convert("CMYK"), {}),
    "lab.tif": (Image.merge("LAB", [PAPER, *[Image.new("L", PAPER.size, 128)] * 2]), {}),
    "palette.png": (indexed([255, 255, 255, 0, 0, 0]), {}),
    "palette-keyed.gif": (indexed([9, 9, 9, 0, 0, 0]), {"transparency": 0}),
    "palette-keyed.png": (indexed([0, 0, 0, 0, 0, 0]), {"transparency": 0}),
    "grey-keyed.png": (levels(0, 40, "u1"), {"transparency": 40}),
    "colour-keyed.png": (levels([0, 0, 0], [9, 0, 9], "u1"), {"transparency": (9, 0, 9)}),
    "ink-on-nothing.png": (levels([0, 0, 0, 255], [0, 0, 0, 0], "u1"), {}),
    "grey-ink-on-nothing.png": (levels([0, 255], [0, 0], "u1"), {}),
    "lossless.webp": (PAPER, {"lossless": True}),
}


def png_without_pixels(width, height):
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(b"")), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )


@pytest.mark.parametrize("name", PICTURES)
def test_every_mode_gives_the_same_black_and_white(tmp_path, name):
    picture, options = PICTURES[name]
    picture.save(tmp_path / name, **options)
    assert np.array_equal(load_image(tmp_path / name), BIPOLAR)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_is_close(tmp_path, mode):
    PAPER.convert(mode).save(tmp_path / "photo.JPG")
    assert load_image(tmp_path / "photo.JPG") == pytest.approx(BIPOLAR, abs=0.1)


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif", "turned.webp"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_a_picture_is_turned_as_its_exif_says(tmp_path, name, tag, turns):
    exif = Image.Exif()
    exif[ORIENTATION] = tag
    PAPER.save(tmp_path / name, exif=exif)
    assert np.array_equal(load_image(tmp_path / name) > 0, np.rot90(BLACK, turns))


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535)])
def test_grey_maps_linearly(tmp_path, dtype, white):
    ramp = np.arange(white + 1, dtype=dtype).reshape(16, -1)
    Image.fromarray(ramp).save(tmp_path / "ramp.png")
    image = load_image(tmp_path / "ramp.png")
    assert np.abs(image - (1 - 2.0 * ramp / white)).max() < 1e-6
    assert np.array_equal(image > 0, ramp <= white // 2)


def test_a_pgm_is_scaled_by_its_own_maximum(tmp_path):
    (tmp_path / "camera.pgm").write_text("P2 3 1 4095 0 1365 4095\n")
    assert load_image(tmp_path / "camera.pgm")[0] == pytest.approx([1, 1 / 3, -1], abs=1e-4)


def test_half_transparent_black_is_grey(tmp_path):
    Image.new("RGBA", (1, 1), (0, 0, 0, 51)).save(tmp_path / "faint.png")
    assert load_image(tmp_path / "faint.png")[0, 0] == pytest.approx(-0.6)


@pytest.mark.parametrize(
    ("name", "picture", "options", "cause"),
    [
        ("mask.png", levels(0, 1, "u1"), {}, "levels up to 1 of 255"),
        ("camera.tif", levels(90, 4000, "u2"), {}, "levels up to 4000 of 65535"),
        ("chalk.png", levels([255, 255], [0, 0], "u1"), {}, "white on a transparent"),
        ("counts.tif", levels(-5, 900, "i4"), {}, "does not say which is white"),
        ("gaps.tif", levels(0, np.nan, "f4"), {}, "does not say which is white"),
        ("pages.tif", PAPER, {"save_all": True, "append_images": [PAPER]}, "several pages"),
        ("film.gif", PAPER, {"save_all": True, "append_images": [PAPER.rotate(180)]}, "frames"),
    ],
)
def test_a_picture_that_would_be_misread_is_refused(tmp_path, name, picture, options, cause):
    picture.save(tmp_path / name, **options)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load_image(tmp_path / name)


def test_a_phones_preview_frame_is_not_a_second_page(tmp_path):
    preview = PAPER.resize((6, 4))
    PAPER.save(tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[preview])
    assert np.array_equal(load_image(tmp_path / "phone.jpg") > 0, BLACK)


@pytest.mark.parametrize("size", [(8193, 1), (12_000, 12_000), (100_000, 100_000)])
def test_a_size_over_the_limit_is_refused_from_the_header_alone(tmp_path, size):
    (tmp_path / "huge.png").write_bytes(png_without_pixels(*size))
    with pytest.raises(InputError, match="8192x8192"):
        load_image(tmp_path / "huge.png")


@pytest.mark.parametrize(
    "text", ["#..\n##.\n", "\ufeff\r\n#..  \r\n##.\r\n\r\n\x1a", "  # . .\n  #\t# .", "#..\r##."]
)
def test_text_pictures_as_people_type_them(tmp_path, text):
    (tmp_path / "typed.TXT").write_bytes(text.encode())
    assert load_image(tmp_path / "typed.TXT").tolist() == [[1, -1, -1], [1, 1, -1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("#.\n#", "line 2 has 1"), ("#.\n01", "line 2 holds '0'"), ("# #\n# #", "' '"), ("", "empty")],
)
def test_an_unclear_text_picture_is_refused(tmp_path, text, cause):
    (tmp_path / "typed.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_image(tmp_path / "typed.txt")


@pytest.mark.parametrize("array", [BLACK, np.asfortranarray(BLACK), BIPOLAR, BIPOLAR.astype(">f8")])
def test_arrays_load_in_any_layout(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert np.array_equal(load_image(tmp_path / "a.npy"), BIPOLAR)


@pytest.mark.parametrize(
    "array", [BLACK * 255, BLACK * 1, np.ones((2, 2, 3)), np.array([[{}]]), np.full((1, 1), np.nan)]
)
def test_an_array_with_no_clear_meaning_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match="a.npy"):
        load_image(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["gone.png", "gone.npy", "gone.txt"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}.*No such file"):
        load_image(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gif", "a.bmp", "a.pgm", "a.npy", "a.txt"])
def test_damaged_images_give_only_our_own_errors(tmp_path, name, count):
    path, rng = tmp_path / name, random.Random(name)
    save_image(path, BLACK[6:10, 6:10])
    whole, refused = path.read_bytes(), 0
    for _ in range(count(60, 2000)):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + rng.choice([1, 1, 999]) :])
        refused += 1
        with contextlib.suppress(InputError):
            assert np.abs(load_image(path)).max() <= 1
            refused -= 1
    assert refused


@pytest.mark.parametrize(
    "suffix",
    ["npy", "NPY", "txt", "png", "PNG", "tif", "pbm", "pgm", "ppm", "bmp", "gif", "webp", "tga"],
)
@pytest.mark.parametrize("black", [BLACK, np.ones((1, 1), bool), np.zeros((2, 3), bool)])
def test_a_binary_image_is_saved_exactly(tmp_path, suffix, black):
    save_image(tmp_path / f"out.{suffix}", black)
    assert np.array_equal(load_image(tmp_path / f"out.{suffix}"), np.where(black, 1, -1))


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm", "bmp", "gif", "webp", "ppm", "tga"])
def test_eight_bit_greys_are_saved_with_eight_bits(tmp_path, suffix):
    ramp = np.arange(256).reshape(16, 16)
    save_image(tmp_path / f"out.{suffix}", 1 - ramp / 127.5)
    with Image.open(tmp_path / f"out.{suffix}") as picture:
        assert np.array_equal(picture.convert("L"), ramp)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm", "npy"])
def test_finer_greys_are_kept_and_stay_on_their_side_of_mid_grey(tmp_path, suffix):
    image = np.array([[-1, -0.3001, -1e-9, 0, 1e-9, 0.5, 1]], np.float32)
    save_image(tmp_path / f"out.{suffix}", image)
    loaded = load_image(tmp_path / f"out.{suffix}")
    assert loaded == pytest.approx(image, abs=2e-5)
    assert np.array_equal(loaded > 0, image > 0)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_our_own_very_dark_result_is_not_taken_for_unscaled_data(tmp_path, suffix):
    save_image(tmp_path / f"dark.{suffix}", [[1, 0.99]])
    assert load_image(tmp_path / f"dark.{suffix}")[0] == pytest.approx([1, 0.99], abs=2e-5)


@pytest.mark.parametrize("name", ["out.txt", "out.pbm", "out.bmp", "out.jpg"])
def test_a_format_that_would_lose_greys_is_refused_and_the_old_file_kept(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=r"\.png"):
        save_image(tmp_path / name, [[0.1234]])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "cause"), [("out", "format"), ("no/out.png", "no folder"), ("dir.png", "is a folder")]
)
def test_a_bad_output_name_is_found_beforehand(tmp_path, name, cause):
    (tmp_path / "dir.png").mkdir()
    with pytest.raises(InputError, match=cause):
        check_image_path(tmp_path / name)
