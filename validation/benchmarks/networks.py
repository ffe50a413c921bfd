"""The speed and memory of `network_limit`."""

import time

import jax
import jax.numpy as jnp
import numpy as np

import rftheory as rf
from rftheory.validation.networks.mlps import shapes, training
from validation.benchmarks.measure import PEAK_BYTES, Measured, in_new_process, median_seconds

GAMMA, GAIN, POOL = 0.5, 2**0.5, 8
NTK = rf.Parametrization.named("ntk", hidden_layers=2)
LARGE = f"""
import time, rftheory as rf
from validation.benchmarks.networks import predict, rows
data = rows({{rows}}, {{rows}}, 784)
start = time.perf_counter()
predict(data, 1000)
print(time.perf_counter() - start, {PEAK_BYTES})
"""


def rows(training_rows: int, test_rows: int, input_dim: int) -> rf.Data:
    x = np.random.default_rng(0).standard_normal((training_rows + test_rows, input_dim))
    y = np.eye(10)[x[:, :10].argmax(axis=1)]
    return rf.Data(x[:training_rows], y[:training_rows], x[training_rows:], y[training_rows:])


def predict(data: rf.Data, steps: int) -> object:
    return rf.network_limit(NTK, data, GAMMA, steps, gain=GAIN).advantage(4).chi


def seconds_to_train(data: rf.Data, width: int, steps: int) -> float:
    """A pool, member by member as `abc-split` trains one, in float32 and without compiling."""
    shape = shapes.Shape(NTK, data.x.shape[1], width, 10, "relu", "float32", len(data.x), GAIN)
    x, y = jnp.asarray(data.x, jnp.float32), jnp.asarray(data.y, jnp.float32)
    batches = jnp.tile(jnp.arange(len(x), dtype=jnp.int32), (steps, 1))

    def train(seed: int, until: int) -> None:
        (member,) = training.in_chunks(shape, 1, np.random.SeedSequence(seed))
        member = member.trained(x, y, batches, until, GAMMA, cross_entropy=False)
        if member.diverged.any():
            raise RuntimeError("the benchmark's network diverged")
        jax.block_until_ready(member.outputs(data.x_test))

    train(0, 1)
    start = time.perf_counter()
    for seed in range(POOL):
        train(seed, steps)
    return time.perf_counter() - start


def run(
    samples: int = 1000, width: int = 512, steps: int = 1000, large: int = 5000
) -> list[Measured]:
    data = rows(samples, samples, 64)
    predict(data, steps)
    (ours,) = median_seconds(lambda: predict(data, steps), repeats=5)
    theirs = seconds_to_train(data, width, steps)
    seconds, peak = map(float, in_new_process(LARGE.format(rows=large)).split())
    return [
        Measured(
            f"the limit on {samples:,} rows at depth 2, times faster than {steps:,} steps of a "
            f"pool of {POOL} at width {width}",
            theirs / ours,
            f"{ours:.3f} s against {theirs:.1f} s",
        ),
        Measured(
            f"GB for {large:,} training and {large:,} test rows",
            peak / 1e9,
            f"D = 784, in {seconds:.0f} s",
        ),
    ]
