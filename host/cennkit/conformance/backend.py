"""What every backend must do. Subclass `BackendSuite` as `TestYourBackend`, under pytest."""

from collections.abc import Iterator

import numpy as np
import pytest
from scipy import ndimage

import cennkit
from cennkit.model.backend import Backend
from cennkit.model.image import Mask


class BackendSuite:
    """Images are at most 6 × 6, so that a simulator passes in seconds."""

    def connect(self) -> Backend:
        """Open the backend under test."""
        raise NotImplementedError

    @pytest.fixture(scope="class")
    @classmethod
    def device(cls) -> Iterator[Backend]:
        with cls().connect() as device:
            yield device

    @pytest.fixture
    def ring(self) -> Mask:
        rows = ["####..", "#..#.#", "#..#..", "####.#", "....#.", "##.#.."]
        return np.array([[pixel == "#" for pixel in row] for row in rows])

    def test_output_is_floats_with_black_at_plus_one(self, device: Backend, ring: Mask) -> None:
        output = device.run(cennkit.load_template("hole-filling"), ring).output
        assert output.dtype.kind == "f"
        assert np.array_equal(output, np.where(ndimage.binary_fill_holes(ring), 1, -1))

    def test_weights_apply_as_a_correlation(self, device: Backend, ring: Mask) -> None:
        from_north_west = cennkit.Template(A=1, B=[[2, 0, 0], [0, 0, 0], [0, 0, 0]])
        output = device.run(from_north_west, ring).output
        assert np.array_equal(output > 0, np.pad(ring, 1)[:-2, :-2])

    def test_boundary_is_obeyed(self, device: Backend, ring: Mask) -> None:
        from_east = cennkit.Template(A=1, B=[0, 0, 2], boundary=1)
        output = device.run(from_east, ring).output
        assert np.array_equal(output > 0, np.pad(ring, 1, constant_values=True)[1:-1, 2:])

    def test_state_is_a_second_image(self, device: Backend, ring: Mask) -> None:
        both = cennkit.Template(A=2, B=1, z=-1, state="image")
        assert np.array_equal(device.run(both, ring, state=ring.T).output > 0, ring & ring.T)

    def test_binary_template_thresholds_grey(self, device: Backend, ring: Mask) -> None:
        output = device.run(cennkit.load_template("hole-filling"), np.where(ring, 0.1, -0.1)).output
        assert np.array_equal(output > 0, ndimage.binary_fill_holes(ring))

    def test_image_need_not_fill_the_array(self, device: Backend, ring: Mask) -> None:
        output = device.run(cennkit.load_template("shadow"), ring[:5, 1:]).output
        assert np.array_equal(output > 0, np.maximum.accumulate(ring[:5, :0:-1], 1)[:, ::-1])

    def test_boolean_function_runs(self, device: Backend, ring: Mask) -> None:
        output = device.run(cennkit.BooleanFunction("c ^ w"), ring).output
        assert np.array_equal(output > 0, ring ^ np.pad(ring, 1)[1:-1, :-2])

    def test_runs_leave_input_and_earlier_results_alone(self, device: Backend, ring: Mask) -> None:
        image = np.where(ring, 1.0, -1.0)
        invert = cennkit.Template(A=1, B=-2)
        first = device.run(invert, image)
        device.run(invert, -image)
        assert np.array_equal(image > 0, ring)
        assert np.array_equal(first.output > 0, ~ring)

    def test_oscillation_gives_no_image(self, device: Backend) -> None:
        with pytest.raises(cennkit.NoResult):
            device.run(cennkit.Template(A=[2, 2, -2], state="input", boundary=0), [[1.0, -1.0]])

    @pytest.mark.parametrize("image", [[[2.0]], [[float("nan")]], [1.0, -1.0], [[]]])
    def test_bad_image_is_refused(self, device: Backend, image: list[float]) -> None:
        with pytest.raises(cennkit.InputError):
            device.run(cennkit.load_template("edges"), image)

    def test_missing_or_misfitting_state_is_refused(self, device: Backend, ring: Mask) -> None:
        for state in (None, ring[:2]):
            with pytest.raises(cennkit.InputError, match="state"):
                device.run(cennkit.load_template("connectivity"), ring, state=state)

    def test_closing_twice_is_harmless(self, ring: Mask) -> None:
        with self.connect() as device:
            result = device.run(cennkit.Template(A=1, B=2), ring)
            device.close()
        assert np.array_equal(result.output > 0, ring)
