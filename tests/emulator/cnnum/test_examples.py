from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import cennkit
from cennkit.cnnum import fit_pwl
from tests.oracles import CROSS, SQUARE, blobs, noise

EXAMPLES = Path(__file__).parents[3] / "examples"
PHOTO = 1 - data.camera()[60:330:3, 130:400:3] / 127.5


@pytest.fixture(params=["cnnum", "ideal"])
def run(request):
    device = cennkit.connect(request.param)
    return lambda name, image: device.run(cennkit.load_template(EXAMPLES / f"{name}.cnn"), image)


def pictures(number):
    rng = np.random.default_rng(0)
    yield from (np.full((3, 4), black) for black in (False, True))
    for _ in range(number):
        yield from (blobs((30, 36), rng), noise((12, 14), rng, 0.3))


def test_objects_are_counted_as_scipy_labels_them(run, count):
    for picture in pictures(count(1, 10)):
        result = run("count-objects", picture)
        labels, objects = ndimage.label(picture, SQUARE)
        firsts = [np.argmax(labels == label) for label in range(1, objects + 1)]
        assert result.details["counts"] == {"objects": objects}
        assert np.flatnonzero(result.output > 0).tolist() == firsts


def test_life_follows_conways_rule_across_windows(run):
    start = board = noise((90, 130), np.random.default_rng(0), 0.35)
    for _ in range(8):
        around = ndimage.correlate(board.astype(int), SQUARE, mode="constant") - board
        board = (around == 3) | board & (around == 2)
    assert np.array_equal(run("life", start).output > 0, board)


def test_thinning_is_sequential_hit_or_miss_and_keeps_the_objects(run, count):
    edge = np.array([[-1, -1, -1], [0, 1, 0], [1, 1, 1]])
    corner = np.array([[0, -1, -1], [1, 1, -1], [0, 1, 0]])
    patterns = [np.rot90(pattern, -turn) for turn in range(4) for pattern in (edge, corner)]
    for picture in pictures(count(1, 10)):
        shape, before = np.pad(picture, 1), None
        while not np.array_equal(shape, before):
            before = shape
            for pattern in patterns:
                shape = shape & ~ndimage.binary_hit_or_miss(shape, pattern > 0, pattern < 0)
        thin = run("thinning", picture).output > 0
        assert np.array_equal(thin, shape[1:-1, 1:-1])
        assert ndimage.label(thin, SQUARE)[1] == ndimage.label(picture, SQUARE)[1]


def test_grey_edges_after_gamma_match_scipy(run):
    result = run("gamma-edges", PHOTO)
    exact = np.clip(-ndimage.laplace(2 * ((PHOTO + 1) / 2) ** 2.2 - 1, mode="nearest") / 2, -1, 1)
    assert np.abs(result.output - exact).max() <= result.details.get("analog_error", 1e-6) < 0.06


def test_iterating_template_and_map_is_the_discrete_network_with_that_output_function(run):
    knots = [[-1, -1], [-0.75, -1], [-0.125, 0], [0.125, 0], [0.75, 1], [1, 1]]
    network = cennkit.connect("ideal", output_function=fit_pwl(knots, exact=True), discrete=1)
    feedback = (CROSS - np.pad([[1]], 1)) / 8
    template = cennkit.Template(A=feedback, B=0.5, state=0, boundary="zero-flux")
    expected = network.run(template, PHOTO, time=12).output
    result = run("pwl-dynamics", PHOTO)
    assert np.abs(result.output - expected).max() <= result.details.get("analog_error", 0) + 1e-5
    assert result.details.get("analog_error", 0) < 0.1
    assert (
        np.abs(expected - cennkit.connect(discrete=1).run(template, PHOTO, time=12).output).max()
        > 0.3
    )
