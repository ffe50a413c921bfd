"""Broadcasting, chunking and bad input."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import rftheory as rf
from rftheory.core.batching import Elementwise

POINT = {"p_over_n": 2, "n_over_d": 10, "ridge": 0.01, "k": 2}
ADD = Elementwise(lambda a, b, c: [a + 1e3 * b + 1e6 * c])


@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=4, min_side=0, max_side=23))
def test_chunks_follow_numpy_broadcasting(shapes):
    a, b, c = (
        np.arange(np.prod(s, dtype=int), dtype=float).reshape(s[::-1]).T
        for s in shapes.input_shapes
    )
    np.testing.assert_array_equal(ADD([a, b, c], shapes.result_shape)[0], a + 1e3 * b + 1e6 * c)


@pytest.mark.parametrize("shape", [(70_001,), (3, 40_000), (40_000, 3), (41, 43, 47)])
def test_threads_fill_every_cell(shape):
    a, b = np.arange(np.prod(shape), dtype=float).reshape(shape), np.arange(shape[-1], dtype=float)
    np.testing.assert_array_equal(ADD([a, b, 1.0], shape)[0], a + 1e3 * b + 1e6)


def test_new_shapes_do_not_compile(caplog):
    for cells in (1, 1000):
        rf.risk(np.ones(cells), 1, 1)
    with jax.log_compiles():
        for shape in [(), (2,), (7, 9), (513,), (300, 301)]:
            rf.risk(np.ones(shape), 1, 1)
            rf.risk(n_over_d=1, ridge=np.ones(shape), p_over_d=2, activation="tanh", split=False)
        assert "Compiling" not in caplog.text
        jax.jit(lambda value: value + 1)(1)
        assert "Compiling" in caplog.text


def test_results_are_numpy_float64():
    assert type(rf.risk(**POINT).total) is np.float64
    found = rf.advantage(np.float32([1, 2]), [[1], [2], [3]], 0)
    assert (found.chi.shape, found.chi.dtype) == ((3, 2), np.float64)
    assert not np.shares_memory(found.chi, found.increment)
    assert rf.risk([], 1, 1).total.shape == (0,)


@pytest.mark.parametrize("function", [rf.risk, rf.advantage, rf.phase_map])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p_over_n": 0}, "p_over_n must be positive"),
        ({"p_over_n": [1, -2]}, "p_over_n must be positive; got -2"),
        ({"n_over_d": np.inf}, r"derive\(\).limit"),
        ({"p_over_n": 1e20}, "p_over_n=1e.20 is outside"),
        ({"p_over_n": None}, "exactly one of p_over_n and p_over_d"),
        ({"p_over_d": 1}, "exactly one of p_over_n and p_over_d"),
        ({"n_over_d": np.nan}, "n_over_d must be positive"),
        ({"n_over_d": None}, "n_over_d is missing"),
        ({"n_over_d": [1, None]}, "n_over_d must be"),
        ({"n_over_d": [[1], [1, 2]]}, "n_over_d must be a real number"),
        ({"n_over_d": np.ma.masked_equal([1, 2], 2)}, "n_over_d has masked"),
        ({"ridge": -1e-9}, "ridge must be zero or positive"),
        ({"ridge": "0.1"}, "ridge must be a real number"),
        ({"ridge": 1j}, "ridge must be a real number"),
        ({"k": 0}, "k must be a whole number"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"k": True}, "k must be a real number"),
        ({"k": np.inf}, "split=False"),
        ({"signal": -1}, "signal must be"),
        ({"noise_std": np.nan}, "noise_std must be"),
        ({"nonlinear": np.inf}, "nonlinear must be"),
        ({"split": "no"}, "split must be True or False"),
    ],
)
def test_bad_values_are_named(function, change, message):
    with pytest.raises(ValueError, match=message):
        function(**POINT | change)


def test_mismatched_shapes_are_named():
    with pytest.raises(ValueError, match=r"p_over_n has shape \(2,\), ridge has shape \(3,\)"):
        rf.risk([1, 2], 1, [1, 2, 3])


def test_sizes_past_the_limit_are_refused():
    axis = np.ones(100_000)
    with pytest.raises(ValueError, match="10,000,000,000 cells, past the limit of 50,000,000"):
        rf.phase_map(axis, axis, 1)
    with pytest.raises(ValueError, match="past the limit"):
        rf.risk(np.broadcast_to(1, 10**12), 1, 1)
    with pytest.raises(ValueError, match="past the limit"):
        rf.optimal_k(axis, 1, 1, max_k=100_000)


def test_ridge_conventions():
    sizes = {"samples": 200, "input_dim": 50, "width": 60, "k": 3}
    assert rf.convert_ridge(0.5, "paper", "kernel", **sizes) == 2
    assert rf.convert_ridge(0.5, "paper", "sklearn", **sizes) == 40
    assert rf.convert_ridge(0.5, "paper", "sklearn", **sizes, split=False) == 120
    assert rf.convert_ridge([40, 0], "sklearn", **sizes).tolist() == [0.5, 0]
    assert rf.convert_ridge(40, "sklearn", "kernel", width=20) == 2
    assert rf.convert_ridge(3, "kernel", "kernel") == 3
    with pytest.raises(ValueError, match="width is missing"):
        rf.convert_ridge(1, "sklearn", samples=1, input_dim=1)
    with pytest.raises(ValueError, match="Did you mean 'sklearn'"):
        rf.convert_ridge(1, "scikitlearn")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rf.SGD(1e-3, 10**6 + 1), r"=1000001 is outside 1 … 1e\+06"),
        (lambda: rf.risk(1, 1, 1, subsample=1 + 2**-52), "got 1.0000000000000002"),
        (lambda: rf.Spectrum([1.0000001e60], [1]), r"is 1.0000001e\+60"),
    ],
)
def test_a_refused_value_never_reads_as_its_limit(call, message):
    with pytest.raises(ValueError, match=message):
        call()
