"""A new row is read as the training rows were, however it arrives."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest

import rftheory as rf

ROWS = 100
pytestmark = pytest.mark.filterwarnings("error::rftheory.PredictionWarning")


def table(**columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({**columns, "a": rng.normal(size=ROWS), "y": rng.normal(size=ROWS)})


def load(frame, **options):
    return rf.load_data(frame, target="y", **options)


def saved_and_read(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d-%m-%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y",
        "%d/%m/%Y, %H:%M",
        "%Y.%m.%d",
        "%a %b %d %H:%M:%S %Y",
        "%A, %d %B %Y",
    ],
)
def test_dates_are_read_alike_one_row_at_a_time(form):
    days = pd.date_range("2021-01-02", periods=ROWS, freq="5D")
    written, truth = table(day=days.strftime(form)), load(table(day=days))
    data = load(written)
    assert data.digest == truth.digest
    for rows in (written, table(day=days), table(day=days.astype(str))):
        singly = np.vstack([data.encode(rows[n : n + 1]) for n in range(0, ROWS, 9)])
        np.testing.assert_allclose(singly, truth.encode(table(day=days))[::9], atol=1e-12)


def test_a_new_date_in_another_order_is_refused():
    days = pd.date_range("2021-01-02", periods=ROWS, freq="5D")
    new = table(day="02/20/2021")
    with pytest.raises(ValueError, match=r"column 'day'.*not a date with the day first"):
        load(table(day=days.strftime("%d/%m/%Y"))).encode(new)
    with pytest.raises(ValueError, match="write it as year-month-day"):
        load(table(day=days)).encode(new)
    with pytest.raises(ValueError, match="not a date"):
        load(table(day=days)).encode(table(day=18_700))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_monthly_dates_are_consecutive_months(form):
    months = pd.date_range("2005-01-01", periods=ROWS, freq="MS")
    assert load(table(day=months.strftime(form))).digest == load(table(day=months)).digest


def test_dates_that_fit_either_order_need_the_option():
    days = pd.to_datetime([f"2020-{n % 12 + 1}-{n % 11 + 1}" for n in range(ROWS)])
    written = table(day=days.strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match=r"ambiguous.*day_first=True"):
        load(written)
    assert load(written, day_first=True).digest == load(table(day=days)).digest


def test_a_slip_among_dates_is_named_and_codes_are_not_dates():
    days = pd.date_range("2021-01-02", periods=ROWS).astype(str).tolist()
    with pytest.raises(ValueError, match=r"row 99.*'2021-02-30' is not a date"):
        load(table(day=[*days[:-1], "2021-02-30"]))
    assert "1 missing values" in load(table(day=[*days[:-1], "-"])).columns["day"]
    assert "3 categories" in repr(
        load(table(day=np.resize(["20-45-77", "40-47-84", "30-90-89"], ROWS)))
    )


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin"])
@pytest.mark.parametrize("is_text", [False, True])
def test_an_instant_is_the_same_in_any_zone(zone, is_text):
    local = pd.date_range("2022-03-01", periods=ROWS, freq="17h", tz=zone)
    data = load(table(when=local.astype(str) if is_text else local))
    expected = data.encode(table(when=local))
    for when in (
        local.astype(str),
        local.tz_convert("UTC"),
        local.tz_convert("-05:00").astype(str),
    ):
        np.testing.assert_allclose(data.encode(table(when=when)), expected, atol=1e-9)
    naive = table(when=local.tz_localize(None))
    np.testing.assert_allclose(data.encode(naive[:20]), expected[:20], atol=1e-9)
    with pytest.raises(ValueError, match="have a time zone"):
        load(naive).encode(table(when=local))


@pytest.mark.parametrize(
    "column",
    [
        np.full(ROWS, 5.0),
        np.where(np.arange(ROWS) % 2, 0.1 + 0.2, 0.3),
        5 + 1e-6 * (np.arange(ROWS) % 30 == 0),
        20 + 1e-3 * np.sin(np.arange(ROWS)),
    ],
)
def test_a_column_that_hardly_varied_cannot_blow_up(column):
    data = load(table(still=column))
    with pytest.warns(rf.PredictionWarning, match=r"\['still'\] hold values far outside"):
        encoded = data.encode(table(still=column + 0.5))
    assert abs(encoded[:, 0]).max() <= abs(data.x[:, 0]).max() + 1e-9


def test_a_clock_that_stood_still_cannot_blow_up_and_a_trend_goes_on():
    days = pd.date_range("2022-01-03 08:00", periods=ROWS)
    data = load(table(when=days))
    for later in ("5min", "9h"):
        assert abs(data.encode(table(when=days + pd.Timedelta(later)))).max() < 4
    times = data.encode(table(when=days + pd.Timedelta(days=ROWS)))[:, 0]
    np.testing.assert_allclose(np.diff(times), times[1] - times[0])


@pytest.mark.parametrize(
    ("levels", "options"),
    [(["None", "Full"], {}), (["None", "", "Full"], {}), (["NA", "EU"], {"na_values": [""]})],
)
def test_a_category_that_pandas_reads_as_missing_stays_itself(levels, options):
    rows = table(cover=np.resize(levels, ROWS))
    for trained in (rows, saved_and_read(rows)) if not options else (rows,):
        data = load(trained, **options)
        np.testing.assert_allclose(data.encode(saved_and_read(rows)), data.encode(rows), atol=1e-12)
        assert data.x.shape[1] == 3


@pytest.mark.parametrize("dtype", ["category", "timestamp[ns][pyarrow]", "date32[pyarrow]"])
def test_every_type_of_date_is_a_date(dtype):
    rows = table(
        day=pd.date_range("2021-01-02", periods=ROWS), spent=pd.to_timedelta(range(ROWS), "h")
    )
    typed = rows.astype({"day": dtype, "spent": "duration[ns][pyarrow]"})
    np.testing.assert_allclose(load(typed).x, load(rows).x, atol=1e-9)
    assert typed.day.dtype == dtype


def test_two_rows_of_names_are_joined():
    rows = table().set_axis(pd.MultiIndex.from_tuples([("a", "mean"), ("y", "")]), axis=1)
    assert list(load(rows).columns) == ["a mean"]


def test_a_first_missing_value_is_named():
    with pytest.warns(rf.PredictionWarning, match="'a' has missing values"):
        load(table()).encode(table().assign(a=np.nan))


def test_an_unseen_level_is_named():
    data = load(table(c=np.resize(["yes", "no"], ROWS)))
    with pytest.warns(rf.PredictionWarning, match="column 'c' holds 'Y', which no training row"):
        data.encode(table(c=np.resize(["YES", "Y"], ROWS)))


@pytest.mark.parametrize("share", [2, 30])
@pytest.mark.parametrize(("marker", "options"), [
    ("-", {}), (".", {}), ("None", {}), ("—", {}), ("absent", {"na_values": "absent"}),
    (-999, {"na_values": [-999]}), ("-999.0", {"na_values": {"b": "-999"}}),
])  # fmt: skip
def test_a_marker_among_numbers_is_a_missing_value(marker, options, share, tmp_path):
    clean = table(b=np.sqrt(np.arange(ROWS))).round(3)
    clean.loc[::share, "b"] = np.nan
    marked = clean.astype(object).fillna(marker)
    marked.to_csv(tmp_path / "t.csv", index=False)
    data = load(tmp_path / "t.csv", **options)
    assert data.digest == load(clean).digest
    np.testing.assert_array_equal(data.encode(marked), data.encode(clean))


def test_a_class_called_na_can_be_kept(tmp_path):
    rows = table(b=np.where(np.arange(ROWS) % 7, 1.5, np.nan))
    rows["y"] = np.resize(["NA", "EU", "AS"], ROWS)
    rows.to_csv(path := tmp_path / "t.csv", index=False, na_rep="NA")
    with pytest.warns(UserWarning, match=r"34 of 100 rows dropped.*na_values=\[''\]"):
        load(path)
    for kept in ([], [""], {"y": []}):
        data = load(path, na_values=kept)
        assert data.classes == ("AS", "EU", "NA")
        assert "missing values take the training median" in data.columns["b"]


def test_codes_can_be_declared_categories(tmp_path):
    rows = table(zip=np.resize(["01", "02", "70"], ROWS))
    rows.to_csv(tmp_path / "t.csv", index=False)
    data = load(tmp_path / "t.csv", categories=["zip"])
    assert data.columns["zip"] == "3 categories, one-hot"
    np.testing.assert_allclose(data.encode(saved_and_read(rows)), data.encode(rows), atol=1e-12)
    with pytest.raises(ValueError, match="Did you mean 'zip'"):
        load(rows, categories=["zap"])


def test_every_container_gives_the_frames_numbers(tmp_path):
    rows = table(size=np.sqrt(np.arange(ROWS))[::-1], year=np.repeat([2020, 2021], ROWS // 2))
    rows = rows[["size", "a", "y", "year"]]
    for name in ("t.csv.bz2", "t.csv.xz"):
        rows.to_csv(tmp_path / name, index=False)
    rows.to_feather(tmp_path / "t.feather")
    rows.set_index("size").to_parquet(tmp_path / "indexed.parquet")
    rows.to_parquet(tmp_path / "by_year", partition_cols=["year"])
    for source in (*tmp_path.iterdir(), rows.set_index("size")):
        data = load(source)
        assert data.digest == load(rows).digest, source
    np.testing.assert_array_equal(data.encode(rows.set_index("size")), data.encode(rows))


def test_other_formats_are_named_and_not_blamed_on_the_encoding(tmp_path):
    for name in ("t.csv.bz2", "t.csv.xz", "t.feather", "t.dta", "t.csv.zst", "t.parquet.gz"):
        (tmp_path / name).write_bytes(b"\xff\xfe\x00\x81" * 50)
        with pytest.raises(ValueError, match=r"truncated|not a whole|save the table|unpack"):
            load(tmp_path / name)
    (tmp_path / "parts").mkdir()
    table().to_parquet(tmp_path / "parts" / "1.parquet")
    table(b=1.5).to_parquet(tmp_path / "parts" / "2.parquet")
    with pytest.raises(ValueError, match="different columns"):
        load(tmp_path / "parts")


def test_excels_times_and_durations_are_seconds(tmp_path):
    import openpyxl

    rows = table(clock=np.arange(ROWS) ** 2 * 7 % 86_400, spent=np.arange(ROWS) ** 2 * 60 % 200_000)
    book = openpyxl.Workbook()
    book.active.append(list(rows))
    for clock, spent, *rest in rows.round(6).itertuples(index=False):
        time = (datetime.datetime.min + datetime.timedelta(seconds=clock)).time()
        book.active.append([time, datetime.timedelta(seconds=spent), *rest])
    book.save(tmp_path / "t.xlsx")
    data = load(tmp_path / "t.xlsx")
    np.testing.assert_allclose(data.x, load(rows.round(6), keep=True).x, atol=1e-9)
    assert data.encode(pd.read_excel(tmp_path / "t.xlsx")).shape == (ROWS, 3)
    with pytest.raises(ValueError, match="could be hours or minutes"):
        load(table(lap=np.resize(["59:30", "1:02:03"], ROWS)))
