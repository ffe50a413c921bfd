"""The speed and memory of the deep studies."""

import equinox as eqx
import jax
import numpy as np
import optax

import rftheory as rf
from rftheory.validation.kinds import KINDS
from rftheory.validation.networks.deep import networks
from rftheory.validation.networks.deep.study import DeepStudy
from validation.benchmarks.measure import PEAK_BYTES, Measured, in_new_process, median_seconds

ROWS, BATCH = 256, 128
MEMORY = f"""
import numpy as np, rftheory as rf
from rftheory import validation
rng = np.random.default_rng(0)
x, y = rng.standard_normal((4256, 8, 8)), np.eye(100)[rng.integers(100, size=4256)]
data = rf.Data(x[:256], y[:256], x[256:], y[256:])
validation.deep_split(
    data=data, model="resnet18", widths=[3], schedules=dict(only={{epochs}}), trials={{pool}}
)
print({PEAK_BYTES})
"""


def plain_loop(study: DeepStudy, width: int):
    """What one writes first: a jitted step on each batch, which is gathered on the host."""
    (x, y), adam = study.rows("train"), optax.adam(optax.cosine_decay_schedule(1e-3, 1000))
    model, statistics = networks.build(study.make, width, x.shape[1:], 10, jax.random.key(0))
    state = [model, statistics, adam.init(eqx.filter(model, eqx.is_inexact_array))]

    @eqx.filter_jit
    def step(model, statistics, moments, images, labels):
        def loss(model):
            outputs, updated = networks.forward(model, statistics, images, jax.random.key(0), False)
            return optax.softmax_cross_entropy(outputs, labels).mean(), updated

        gradients, updated = eqx.filter_grad(loss, has_aux=True)(model)
        changes, moments = adam.update(gradients, moments)
        return eqx.apply_updates(model, changes), updated, moments

    def epoch() -> None:
        for rows in np.random.default_rng(0).permutation(ROWS).reshape(-1, BATCH):
            state[:] = step(*state, x[rows], y[rows])
        jax.block_until_ready(state)

    return epoch


def our_loop(study: DeepStudy, width: int):
    trainer, (x, y, _) = study.trainer(width), study.on_device
    steps = trainer.steps([trainer.start(0)], [0], x, y, 1e-3, 1000)

    def epoch() -> None:
        for _ in range(ROWS // BATCH):
            progress = next(steps)
        progress.wait()

    return epoch


def run() -> list[Measured]:
    rng, figures = np.random.default_rng(0), []
    x, y = (
        rng.standard_normal((ROWS, 32, 32, 3), np.float32),
        np.eye(10, dtype=np.float32)[rng.integers(10, size=ROWS)],
    )
    for model, width in (("resnet18", 7), ("vit", 48)):
        study = KINDS["deep"].build(
            data=rf.Data(x, y, x, y), model=model, widths=[width], schedules={"a": 1}
        )
        loops = our_loop(study, width), plain_loop(study, width)
        median_seconds(*loops, repeats=1)
        ours, plain = median_seconds(*loops, repeats=7)
        trainer, on_device = study.trainer(width), study.on_device[:2]
        alone = trainer.seconds_per_step(*on_device)
        batching = 2 * alone / trainer.seconds_per_step(*on_device, 2)
        member = study.trainer(int(study.splits.member_widths[0, 1])).seconds_per_step(*on_device)
        detail = (
            f"{ROWS / ours:.0f} images/s; two members together would run at {batching:.2f}×; a "
            f"half-size member takes {member / alone:.2f} of the time"
        )
        figures.append(
            Measured(f"{model} at w = {width}, against a plain loop", plain / ours, detail)
        )
    small, large = (
        int(in_new_process(MEMORY.format(epochs=e, pool=p))) for e, p in ((2, 4), (16, 24))
    )
    what = "peak memory with 6 times the pool and 8 times the epochs"
    return [*figures, Measured(what, large / small, f"{small / 1e9:.2f} GB")]
