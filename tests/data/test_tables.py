"""Tables as they come: their formats, their columns' kinds, and what is said about them."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import rftheory as rf

ROWS = 60


@pytest.fixture
def numbers():
    values = np.random.default_rng(0).normal(10, 2, (ROWS, 4)).round(3)
    return pd.DataFrame(values, columns=[*"abc", "y"])


@pytest.fixture
def mixed(numbers):
    rng = np.random.default_rng(1)
    return numbers.assign(
        a=numbers.a.mask(np.arange(ROWS) % 7 == 0),
        colour=rng.choice(["red", "green", "blue"], ROWS),
        flag=rng.random(ROWS) < 0.5,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=ROWS), "D"),
    )


def assert_same(first, second):
    for name in ("x", "y", "x_test", "y_test"):
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), atol=1e-12)


def test_every_format_gives_the_frames_numbers(mixed, tmp_path):
    for name in ("t.csv", "t.data", "t.csv.gz"):
        mixed.to_csv(tmp_path / name, index=False)
    mixed.to_csv(tmp_path / "indexed.csv")
    mixed.to_csv(tmp_path / "row_names.tsv", sep="\t", index_label=False)
    mixed.to_parquet(tmp_path / "t.parquet")
    mixed.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    expected = rf.load_data(mixed, target="y")
    for source in (*tmp_path.iterdir(), mixed.convert_dtypes()):
        assert_same(rf.load_data(source, target="y"), expected)
    said = repr(expected)
    for words in ("9 missing values take the training median", "3 categories", "dates", "true or"):
        assert words in said


def test_the_encoding_comes_from_the_training_rows_alone(mixed):
    mixed = mixed.assign(y=np.arange(ROWS) + 0.5)
    data = rf.load_data(mixed, target="y", scale="none")
    train, test = ((y[:, 0] - 0.5).astype(int) for y in (data.y, data.y_test))
    filled = data.x[mixed.a[train].isna().to_numpy(), 0]
    np.testing.assert_array_equal(filled, mixed.a[train].median())
    changed = mixed.copy()
    changed.loc[test, ["a", "colour"]] = 1e6, "pink"
    scaled = rf.load_data(mixed, target="y")
    np.testing.assert_array_equal(rf.load_data(changed, target="y").x, scaled.x)
    np.testing.assert_allclose(scaled.encode(mixed.iloc[test, ::-1]), scaled.x_test, atol=1e-12)
    with pytest.raises(ValueError, match="lack the columns"):
        scaled.encode(mixed.drop(columns="b"))


def test_rows_without_a_target_are_dropped_and_counted(numbers):
    labels = ["#NUM!", "NA", *["cat", "dog"] * (ROWS // 2 - 1)]
    with pytest.warns(UserWarning, match="2 of 60 rows dropped"):
        data = rf.load_data(numbers.assign(y=labels), target="y")
    assert (data.classes, data.dropped_rows) == (("cat", "dog"), 2)


def test_the_target_never_chooses_the_header(numbers, tmp_path):
    path, expected = tmp_path / "t.csv", rf.load_data(numbers, target="y")
    numbers.set_axis(range(4), axis=1).to_csv(path)
    assert_same(rf.load_data(path, target=3), expected)
    numbers.to_csv(path, header=False, index=False)
    with pytest.raises(ValueError, match="header=False"):
        rf.load_data(path, target=str(numbers.a[3]))
    assert_same(rf.load_data(path, target=4, header=False), expected)
    np.savetxt(path, numbers, header="a b c y")
    assert_same(rf.load_data(path, target="y"), expected)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([f"{n} kg" for n in range(6)], "units"),
        (["setosa", "Setosa", "iris"], "differ only in how they are written"),
        (["New York", "new york", "oslo"], "differ only in how they are written"),
    ],
)
def test_bogus_classes_are_refused(numbers, labels, message):
    with pytest.raises(ValueError, match=message):
        rf.load_data(numbers.assign(y=np.resize(labels, ROWS)), target="y")


def test_labels_that_only_look_alike_are_one_class(numbers):
    labels = np.resize(["caf\u00e9", "cafe\u0301", "tea", "tea\u200b"], ROWS)
    assert len(rf.load_data(numbers.assign(y=labels), target="y").classes) == 2


def test_one_run_reports_every_problem(numbers):
    spoiled = numbers.astype(object)
    spoiled.loc[3, "a"], spoiled.loc[5, "b"], spoiled.loc[9, "y"] = "4 kg", "inf", "$3"
    with pytest.raises(ValueError, match=r"(?s)(?=.*'a')(?=.*'b')(?=.*'y')"):
        rf.load_data(spoiled, target="y")


def test_two_tables_in_a_file_are_refused(numbers, tmp_path):
    parts = (numbers[["a", "y"]].to_csv(index=False), numbers.to_csv(index=False))
    (tmp_path / "t.csv").write_text("\n".join(parts))
    with pytest.raises(ValueError, match="keep one table"):
        rf.load_data(tmp_path / "t.csv", target="y")


@pytest.mark.filterwarnings("ignore")
def test_long_labels_and_padded_headers_load_small(tmp_path):
    rows = "".join(f"{n % 7},{'ab'[n % 2]}\n" for n in range(5000))
    for text in (f"a,y\n1,{'x' * 50_000}\n{rows}", f"a,y{',' * 50_000}\n{rows}"):
        (tmp_path / "t.csv").write_text(text)
        tracemalloc.start()
        assert rf.load_data(tmp_path / "t.csv", target="y").x.shape[1] == 1
        assert tracemalloc.get_traced_memory()[1] < 1e8
        tracemalloc.stop()


def test_files_that_are_not_what_they_claim_are_refused(numbers, tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "t.npz", "w") as archive:
        for name in ("x.npy", "y.npy"):
            archive.writestr(name, header.getvalue())
    with pytest.raises(ValueError, match="claims more values"):
        rf.load_data(tmp_path / "t.npz")
    for name in ("t.csv.gz", "t.parquet", "t.xlsx"):
        (tmp_path / name).write_bytes(gzip.compress(numbers.to_csv().encode())[:-20])
        with pytest.raises(ValueError, match=r"truncated|not a whole"):
            rf.load_data(tmp_path / name, target="y")


def test_masks_and_column_names_are_not_ignored(numbers):
    x, y = numbers[[*"abc"]], numbers.y
    with pytest.raises(ValueError, match="mask"):
        rf.Spectrum.from_data(np.ma.masked_greater(x.to_numpy(), 12), y)
    reordered = rf.Data(x, y, x[[*"cab"]], y)
    np.testing.assert_array_equal(reordered.x_test, reordered.x)


def test_a_users_text_stays_as_typed(run_command, numbers, tmp_path):
    names = {"a": "max_samples", "b": "\x1b[31mred"}
    numbers.rename(columns=names).to_csv(tmp_path / "scale=2.csv", index=False)
    said = run_command("predict scale=2.csv --target z", status=2)
    assert "scale=2.csv" in said
    assert "max_samples" in said
    assert "\x1b" not in said


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("top", ["a,y", "A title\n\na,y", '"a\nb",y', 'size in ",y'])
def test_every_row_is_read_to_the_last_bit_whatever_stands_above_it(tmp_path, top, newline):
    values = np.random.default_rng(0).normal(size=(200, 2)) * 1e-3
    lines = [top, *(f"{a!r},{y!r}" for a, y in values.tolist())]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(lines), newline=newline)
    data = rf.load_data(path, target="y")
    assert sorted(np.concatenate([data.y, data.y_test]).ravel()) == sorted(values[:, 1])
