"""What is left out of a table, since it would give the target away, and what is not."""

import numpy as np
import pandas as pd
import pytest

import rftheory as rf
from rftheory.data import copies, roles, totals

ROWS = 120


@pytest.fixture
def table():
    return pd.DataFrame(
        np.random.default_rng(0).normal(10, 2, (ROWS, 3)).round(2), columns=[*"aby"]
    )


def rows_of(data):
    return len(data.x) + len(data.x_test)


def serial_numbers():
    rng = np.random.default_rng(1)
    return {
        ("Id", "from 1"): np.arange(1, ROWS + 1),
        ("Unnamed: 0", "starting again"): np.arange(ROWS) % 70,
        ("case_id", "shuffled and sparse"): rng.permutation(10**6)[:ROWS],
        ("ticket", "with gaps"): np.cumsum(rng.integers(1, 9, ROWS)),
        ("ticket", "with wide gaps, falling"): -np.cumsum(rng.integers(1, 10**4, ROWS)),
        ("ticket", "in two blocks"): np.arange(ROWS) + 5000 * (np.arange(ROWS) > 60),
        ("ticket", "with one used twice"): np.arange(ROWS) - (np.arange(ROWS) == 40),
        ("line", "of two files"): np.arange(ROWS) % 60,
        ("record", "shuffled, with wide gaps"): rng.permutation(
            np.cumsum(rng.integers(1, 999, ROWS))
        ),
        ("ticket", "in two sparse blocks"): np.cumsum(rng.integers(1, 99, ROWS))
        + 10**5 * (np.arange(ROWS) > 60),
        ("n", "shuffled"): rng.permutation(ROWS),
        ("n", "with a blank"): np.where(np.arange(ROWS) == 7, np.nan, np.arange(ROWS)),
    }


@pytest.mark.parametrize("case", serial_numbers(), ids=" ".join)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_row_numbers_are_left_out_and_named_unless_kept(table, case, is_sorted):
    table = table.sort_values("y") if is_sorted else table
    name, numbered = case[0], table.assign(**{case[0]: serial_numbers()[case]})
    with pytest.warns(UserWarning, match=rf"numbers the rows.*keep=\['{name}'\]"):
        data = rf.load_data(numbered, target="y")
    assert data.digest == rf.load_data(table, target="y").digest
    assert f"{name}: left out" in repr(data)
    assert rf.load_data(numbered, target="y", keep=[name]).x.shape[1] > 2


@pytest.mark.parametrize("seed", range(5))
def test_whole_measurements_are_not_row_numbers(seed):
    rng = np.random.default_rng(seed)
    incomes = rng.lognormal(11, 1, 300).round()
    for values in (
        incomes,
        np.unique(incomes),
        np.sort(rng.integers(18, 90, 300)),
        np.arange(300) % 24,
    ):
        assert not roles.numbers_the_rows(
            "a", values.astype(float), pd.Series(rng.random(len(values)))
        )


def real_inputs():
    rng = np.random.default_rng(2)
    return {
        "price": np.sort(rng.integers(10**5, 10**6, ROWS)),
        "PAID": rng.integers(10**5, 10**6, ROWS),
        "stamp": 1_700_000_000 + 3600 * np.arange(ROWS),
        "year": 1900 + np.arange(ROWS),
        "temperature": 300 + 5 * rng.permutation(ROWS),
    }


@pytest.mark.parametrize("name", real_inputs())
def test_an_input_that_looks_like_a_numbering_is_kept_if_the_target_follows_it(table, name):
    values = real_inputs()[name]
    rows = table.assign(**{name: values, "y": table.y + 9 * np.sin(6 * values / np.ptp(values))})
    assert rf.load_data(rows, target="y").columns[name] == "numbers"


def test_a_curves_only_input_is_kept(table):
    assert rf.load_data(table[["y"]].assign(step=range(ROWS)), target="y").x.shape[1] == 1
    with pytest.raises(ValueError, match=r"no input columns.*numbers the rows"), pytest.warns():
        rf.load_data(table[["y"]].assign(id=range(ROWS)), target="y")


@pytest.mark.parametrize("label", ["Total", "All regions", None])
@pytest.mark.parametrize("place", [0, 50, ROWS])
def test_a_row_of_totals_is_left_out_and_named(table, tmp_path, label, place):
    table = table.assign(day=pd.date_range("2020-01-01", periods=ROWS).astype(str))
    total = pd.DataFrame([table[[*"aby"]].sum().round(1)]).assign(day=label)
    pd.concat([table[:place], total, table[place:]]).to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.warns(UserWarning, match=rf"totals left out \(line {place + 2}\)"):
        assert rf.load_data(path, target="y").digest == rf.load_data(table, target="y").digest
    assert rows_of(rf.load_data(path, target="y", keep_totals=True, ignore="day")) == ROWS + 1


@pytest.mark.parametrize("form", ["{} total", "{}"])
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("dtype", [None, str])
def test_subtotals_go_with_the_grand_total(table, form, side, dtype):
    table = table.assign(region=np.repeat(["north", "south", "west"], ROWS // 3))

    def total(name, rows):
        return pd.DataFrame([rows[[*"aby"]].sum()]).assign(region=form.format(name))

    parts = []
    for name, rows in table.groupby("region"):
        parts += [rows, total(name, rows)][::side]
    parts.insert(len(parts) if side == 1 else 0, total("Grand", table))
    parts = [part.astype(dtype or part.dtypes) for part in parts]
    with pytest.warns(UserWarning, match="4 rows of totals"):
        data = rf.load_data(pd.concat(parts), target="y")
    assert data.digest == rf.load_data(table, target="y").digest


def test_large_rows_and_the_word_total_are_no_totals(table):
    doubling = pd.DataFrame({"width": 2.0 ** np.arange(12), "y": 2.0 ** np.arange(12)})
    operations = table.assign(kind=np.resize(["total hip", "partial hip"], ROWS))
    centred, outlier = table - table.mean(), pd.concat([table, 40 * table[:1]])
    for frame in (doubling, operations, centred, outlier):
        assert not totals.rows_of_totals(frame, "y").any()


@pytest.mark.parametrize("beside", [
    {}, {"id": range(3 * ROWS)}, {"id": np.tile(range(ROWS), 3)},
    {"key": [None, None, *(f"k{n}" for n in range(3 * ROWS - 2))]},
])  # fmt: skip
def test_copies_count_once_even_under_their_own_row_numbers(table, beside):
    tripled = pd.concat([table] * 3, ignore_index=True).assign(**beside)
    with pytest.warns(UserWarning) as caught:
        data = rf.load_data(tripled, target="y")
        assert rows_of(rf.load_data(tripled, target="y", keep_copies=True)) == 3 * ROWS
    assert any("240 of 360 rows left out" in str(warning.message) for warning in caught)
    assert data.digest == rf.load_data(table, target="y").digest


def drawn_independently(kind, rng, rows):
    levels = rng.integers(5, size=(rows, 4))
    x = rng.normal(size=(rows, 1)).round(2)
    products, count = (
        rng.uniform(1, 99, (100, 2)).round(2)[rng.integers(100, size=rows)],
        rng.geometric(0.5, rows),
    )
    people = rng.integers([18, 0], [78, 2], (rows, 2))
    activity = rng.lognormal(3, 1, (rows, 4)).round(1) * (rng.random((rows, 1)) < 0.7)
    return {
        "orders": (np.column_stack([products, count]), products[:, 0] * count),
        "inactive customers": (np.hstack([people, activity[:, 1:]]), activity[:, 0]),
        "discrete, noisy": (levels[:, :3], (levels[:, 0] + rng.normal(size=rows)).round(1)),
        "discrete, exact": (levels, np.sin(levels @ [1, 2.3, 0.7, 5.1])),
        "discrete, classes": (levels, rng.integers(2, size=rows)),
        "rare flags": (rng.random((rows, 10)) < 0.08, rng.poisson(1, rows)),
        "redundant": (np.sin(levels[:, [0, 0, 0, 1, 1, 2]] * np.arange(1, 7)), levels[:, 3]),
        "dummies": (np.eye(5)[levels].reshape(rows, -1), levels.sum(axis=1)),
        "one rounded input, exact": (x, 3 * x[:, 0]),
        "one rounded input, noisy": (x, (x[:, 0] + 0.02 * rng.normal(size=rows)).round(2)),
        "mostly zero target": (levels[:, :2], rng.lognormal(size=rows) * (rng.random(rows) < 0.3)),
    }[kind]


@pytest.mark.parametrize("rows", [100, 500, 5000])
@pytest.mark.parametrize("kind", [
    "discrete, noisy", "discrete, exact", "discrete, classes", "rare flags", "redundant", "dummies",
    "one rounded input, exact", "one rounded input, noisy", "mostly zero target", "orders",
    "inactive customers",
])  # fmt: skip
def test_rows_that_repeat_by_chance_are_all_kept(kind, rows):
    for seed in range(10):
        x, y = drawn_independently(kind, np.random.default_rng(seed), rows)
        assert not copies.unexplained(list(x.T), [y]).any()


@pytest.mark.parametrize(("columns", "digits"), [(8, 1), (2, 1), (1, 6), (3, 0)])
@pytest.mark.parametrize("copied", ["tripled", "resampled", "a few, ten times"])
def test_copies_are_found_however_they_were_made(columns, digits, copied):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(150, columns)).round(digits), rng.normal(size=150).round(4)
        rows = {
            "tripled": np.repeat(np.arange(150), 3),
            "resampled": rng.integers(150, size=150),
            "a few, ten times": np.append(np.arange(150), np.repeat(np.arange(30), 9)),
        }[copied]
        kept = rows[~copies.unexplained(list(x[rows].T), [y[rows]])]
        assert set(kept) == set(rows)
        assert np.mean(np.unique(kept, return_counts=True)[1] > 1) < 0.03
