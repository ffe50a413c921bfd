"""Write `files` with the released code. In a checkout of commit 2b68d6b, run this file's path.

It uses public names alone, so the tests can repeat its calls with today's code.
"""

import inspect
import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np

import rftheory as rf
from rftheory import validation

FILES = Path(__file__).with_name("files")
RIDGE = {"input_dim": 10, "samples": 12, "widths": [4, 40], "trials": 4, "test_points": 20}
SGD = RIDGE | {"ridge": 0.1, "batch_size": 4, "rate": 0.01, "iterations": 20}


def tiny_network(width, image_shape, outputs, key):
    return eqx.nn.Sequential([eqx.nn.Lambda(jnp.ravel), eqx.nn.MLP(4, outputs, width, 1, key=key)])


def deep_settings():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((16, 2, 2)), rng.standard_normal(16)
    sizes = {"widths": [4], "schedules": {"short": 3}, "trials": 4, "batch_size": 8}
    return {"data": rf.Data(x, y, x, y), "model": tiny_network, **sizes}


def data_spectrum():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 12))
    return rf.Spectrum.from_data(x, np.tanh(x[:, :2]))


def numbers(spectrum):
    """A sample of what each function returns, at ordinary points and at the edges."""
    budgets, ridges = np.array([[0.3], [1], [2], [40]]), [0, 1e-9, 1e-2, np.inf]
    given = rf.Spectrum.power_law(50)
    found = {
        "risk": rf.risk(budgets, 3, ridges, 2, nonlinear=0.4),
        "linear risk": rf.risk(budgets, 1, ridges, 2, activation="linear"),
        "advantage": rf.advantage(budgets, 3, ridges, 3, activation="tanh"),
        "optimal_ridge": rf.optimal_ridge(budgets, [0.5, 10], k=2),
        "optimal_k": rf.optimal_k(budgets, 10, 1e-4, max_k=50),
        "given advantage": given.advantage(20 * budgets, 20, ridges, 3, noise_std=0.3),
        "data risk": spectrum.risk(20 * budgets, 20, 0.1, 2, noise_std=0.3),
        "standard_error": spectrum.standard_error(20 * budgets, 20, 0.1, 2),
    }
    flat = {f"{call}.{n}": v for call, record in found.items() for n, v in vars(record).items()}
    flat["sign_changes"] = rf.sign_changes(10**0.5, 1e-2)
    flat |= {f"plan.{n}": v for n, v in spectrum.plan(30, 20, max_k=4).table.items()}
    return {name: np.asarray(value, float).tolist() for name, value in flat.items()}


def interface():
    """The keywords and defaults of every exported function, and the members of every class."""

    def keywords(function):
        parameters = inspect.signature(function).parameters.values()
        return [
            [p.name, p.kind.name, repr(p.default)] for p in parameters if p.kind != p.VAR_KEYWORD
        ]

    found = {}
    for module in (rf, rf.kernels, validation):
        for name in module.__all__:
            entry, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = keywords(entry) if inspect.isfunction(entry) else None
            for member in dir(entry) if inspect.isclass(entry) else ():
                value = getattr(entry, member)
                if not member.startswith("_"):
                    is_ours = inspect.isfunction(value) or inspect.ismethod(value)
                    found[f"{path}.{member}"] = keywords(value) if is_ours else None
    return found


def stop_after(units):
    def progress(done, total):
        if done == units:
            raise KeyboardInterrupt

    return progress


def main():
    spectrum = data_spectrum()
    spectrum.save(FILES / "spectrum.json")
    (FILES / "numbers.json").write_text(json.dumps(numbers(spectrum)))
    (FILES / "interface.json").write_text(json.dumps(interface()))
    rf.save_map(rf.phase_map([0.5, 1, 4], 10, [0, 0.1]), FILES / "map.nc")
    rf.save_map(spectrum.phase_map([4, 20], 20, 0.1), FILES / "spectrum-map.nc")

    for name, settings in (("ridge", RIDGE | {"ridge": [0, 0.1]}), ("sgd", SGD)):
        lines = [f"{key} = {json.dumps(v)}" for key, v in ({"kind": name} | settings).items()]
        (FILES / f"{name}.toml").write_text("\n".join(lines) + "\n")
        study = validation.load_study(FILES / f"{name}.toml")
        study.run().to_netcdf(FILES / f"{name}-whole.nc")
        with suppress(KeyboardInterrupt):
            validation.run_study(study, FILES / f"{name}.nc", stop_after(2))

    figure_5 = validation.load_study(
        "ridge-synthetic", input_dim=10, samples=12, widths=[4], trials=3
    )
    figure_5.run().to_netcdf(FILES / "figure-5-whole.nc")
    with suppress(KeyboardInterrupt):
        validation.run_study(figure_5, FILES / "figure-5.nc", stop_after(1))

    validation.deep_split(**deep_settings()).to_netcdf(FILES / "deep-whole.nc")
    store = sys.modules["rftheory.validation.unit_store"].StoredCheckpoints
    save, saves = store.save, []

    def save_then_stop(self, states):
        save(self, states)
        saves.append(states)
        if len(saves) == 8:
            raise KeyboardInterrupt

    store.save = save_then_stop
    with suppress(KeyboardInterrupt):
        validation.deep_split(**deep_settings(), checkpoint_seconds=0, out=FILES / "deep.nc")
    for folder in FILES.glob("*.units"):
        (folder / "lock").unlink(missing_ok=True)
        shutil.move(folder, folder.with_name(folder.name.replace(".nc.", "-")))


if __name__ == "__main__":
    main()
