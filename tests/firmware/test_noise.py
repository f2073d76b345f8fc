import pytest

from cennkit_firmware import Noise


def test_half_the_harmed_bytes_are_dropped_and_half_changed():
    out = Noise(1 / 2000)(bytes(2_000_000))
    assert 2_000_000 - len(out) == pytest.approx(500, abs=80)
    assert len(out) - out.count(0) == pytest.approx(500, abs=80)


def test_harm_does_not_depend_on_how_the_stream_is_cut():
    data, noise = bytes(range(256)) * 20, Noise(0.01, seed=4)
    cut = b"".join(noise(data[at : at + 7]) for at in range(0, len(data), 7))
    assert cut == Noise(0.01, seed=4)(data) != data
