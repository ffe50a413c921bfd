import gzip
import hashlib
import http.server
import struct
import threading
from functools import partial

import numpy as np
import pytest

import rftheory as rf
from rftheory.data import downloads, idx, table_files

ROWS = [(0.5, 12, 1.25), (-1.5, 7, 2.5), (2.25, 3, 0.75), (1e-3, 40, 3.5), (4, 5, 9.125), (7, 1, 0)]
CLEAN = "size,count,price\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_BY_PEOPLE = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "a title": "Survey of 2020\n\n" + CLEAN,
    "a title that is the target's name": "price,,\n" + CLEAN,
    "a title with the other separator": "Flats, price\nsep=;\n" + EUROPEAN,
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in EUROPEAN.splitlines()
    ),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "padded quotes": CLEAN.replace("12,", '"12" ,'),
    "a typographic minus": CLEAN.replace("-1.5", "−1.5"),
    "no last newline": CLEAN.strip(),
}


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "table.csv").write_bytes(text.encode(saved_as))
        return rf.load_data(
            tmp_path / "table.csv", **{"target": "price", "scale": "none"} | options
        )

    return read


def all_rows(data):
    return sorted(map(tuple, np.block([[data.x, data.y], [data.x_test, data.y_test]]).tolist()))


@pytest.mark.parametrize(
    "text", [CLEAN, *SAVED_BY_PEOPLE.values()], ids=["clean", *SAVED_BY_PEOPLE]
)
def test_csv_as_people_save_it(read, text):
    assert all_rows(read(text)) == sorted(ROWS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.75", "unknown"), "line 4.*labels='classes'"),
        (CLEAN.replace("40", "40 kg"), r"line 5.*ignore=\['count'\]"),
        (CLEAN.replace("40", "inf"), "line 5.*not a number"),
        (CLEAN.replace("40", '"4,000"'), "line 5.*thousands"),
        (EUROPEAN.replace("40", "4.000"), "line 5.*thousands"),
        (CLEAN.replace("40", "4,000"), "line 5 has 4 fields"),
        (CLEAN[:-4], "line 7 has 2 fields.*truncated"),
        (CLEAN + '1,2,"3', "truncated"),
        (CLEAN.replace("price", "prize"), "Did you mean 'prize'"),
        (CLEAN.replace("count", "size"), "more than one column is named 'size'"),
        ("a,price\n" + "1,$1.50\n2,$3\n" * 4, "line 2.*units"),
        ("size,price\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_csv_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_the_option_that_a_message_names_fixes_the_file(read):
    ambiguous = "size;price\n" + "".join(f"{n};{n},250\n" for n in range(1, 7))
    with pytest.raises(ValueError, match="decimal=','"):
        read(ambiguous)
    assert all_rows(read(ambiguous, decimal=","))[0] == (1, 1.25)
    with pytest.raises(ValueError, match="encoding="):
        read(CLEAN, "utf-16")
    assert all_rows(read(CLEAN, "utf-16", encoding="utf-16")) == sorted(ROWS)
    assert read(CLEAN.replace("40", "many"), ignore=["count"]).x.shape[1] == 1


def test_a_csv_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table_files, "MOST_BYTES", 10)
    with pytest.raises(ValueError, match="past the limit"):
        read(CLEAN)


def test_class_labels_and_scaling(read):
    text = "a,flat,price\n" + "".join(f"{n},0.1,{'low' if n < 5 else 'high'}\n" for n in range(20))
    data = read(text, scale=None)
    assert data.classes == ("high", "low")
    assert (data.y[:, 1] == 1).tolist() == (read(text).x[:, 0] < 5).tolist()
    np.testing.assert_allclose([data.x.mean(0), data.x.std(0)], [[0, 0], [1, 0]], atol=1e-12)
    codes = "a,price\n" + "".join(f"{n},{n % 3}\n" for n in range(20))
    with pytest.warns(UserWarning, match="labels='classes'"):
        assert read(codes).y.shape[1] == 1
    assert read(codes + "7,1.0\n", labels="classes").y.shape[1] == 3
    with pytest.warns(UserWarning, match="'hi' occurs only once"):
        read(text[:-3])


def idx_bytes(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    images = [rng.integers(256, size=(rows, 2, 3), dtype=np.uint8) for rows in (9, 4)]
    return [images[0], np.arange(9, dtype=np.uint8) % 3, images[1], np.uint8([2, 0, 1, 1])]


@pytest.fixture
def folder(tmp_path, arrays):
    (tmp_path / "idx").mkdir()
    for stem, array in zip(idx.STEMS, arrays, strict=True):
        (tmp_path / "idx" / f"{stem}.gz").write_bytes(gzip.compress(idx_bytes(array)))
    return tmp_path / "idx"


def test_idx_gzipped_or_not(folder, arrays):
    data = rf.load_data("mnist", folder=folder)
    np.testing.assert_allclose(data.x, (arrays[0].reshape(9, 6) / 255 - 0.1307) / 0.3081, atol=1e-6)
    assert data.y_test.argmax(1).tolist() == [2, 0, 1, 1]
    for path in list(folder.iterdir()):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    assert rf.load_data("mnist", folder=folder).digest == data.digest
    assert rf.load_data("fashion-mnist", folder=folder).x.std() == pytest.approx(1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: gzip.compress(whole)[:-12], "truncated"),
        (lambda whole: gzip.compress(whole[:-1]), "truncated"),
        (lambda whole: gzip.compress(whole + b"0"), "trailing"),
        (lambda whole: gzip.compress(b"<html>"), "not an IDX file"),
        (lambda whole: gzip.compress(whole[:4] + b"\xff" * 12), "past the limit"),
        (lambda whole: whole, "drop the .gz"),
    ],
)
def test_damaged_idx_is_named(folder, arrays, damage, message):
    (folder / f"{idx.STEMS[0]}.gz").write_bytes(damage(idx_bytes(arrays[0])))
    with pytest.raises(ValueError, match=f"train-images.*{message}"):
        rf.load_data(folder)


def test_download_checks_its_sums_retries_and_shows_progress(folder, tmp_path, monkeypatch, capsys):
    outages = []

    class Unsteady(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            return self.send_error(outages.pop()) if outages else super().do_GET()

    monkeypatch.setattr(downloads, "RETRIES", 1)
    handler = partial(Unsteady, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        sums = [hashlib.md5((folder / f"{s}.gz").read_bytes()).hexdigest() for s in idx.STEMS]
        monkeypatch.setenv("RFTHEORY_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            for wrong in [(address, sums[::-1]), (address + "missing/", sums)]:
                monkeypatch.setitem(idx.ARCHIVES, "mnist", wrong)
                with pytest.raises(OSError, match=r"could not download(?s:.*)--data FOLDER"):
                    rf.load_data("mnist")
            monkeypatch.setitem(idx.ARCHIVES, "mnist", (address, sums))
            outages.append(503)
            assert rf.load_data("mnist").digest == rf.load_data("mnist", folder=folder).digest
            assert not outages
            assert "100%|" in capsys.readouterr().err
        finally:
            server.shutdown()


def test_npz(tmp_path, arrays):
    path = tmp_path / "data.npz"
    np.savez(path, **dict(zip(("x_train", "y_train", "x_test", "y_test"), arrays, strict=True)))
    data = rf.load_data(path, scale="none")
    np.testing.assert_array_equal(data.x_test, arrays[2].reshape(4, 6))
    assert data.classes == ("0", "1", "2")
    np.savez(path, X=np.array(ROWS)[:, :2], y=np.array(ROWS)[:, 2])
    assert all_rows(rf.load_data(path, scale="none")) == sorted(ROWS)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"x": np.ones((6, 2))}, "needs arrays x and y"),
        ({"x": np.ones((6, 2)), "y": np.ones(5)}, "6 inputs but 5 targets"),
        ({"x": np.full((6, 2), np.nan), "y": np.ones(6)}, r"x\[0, 0\] is nan"),
        ({"x": np.ones((6, 2)), "y": np.arange(6)}, "labels='numbers'"),
        ({"x": np.ones((6, 2)), "y": np.array(["a", "b", ""] * 2)}, "label is missing"),
        (dict.fromkeys(("x", "y", "xtest", "ytest"), np.ones(6)), "needs arrays"),
        (dict.fromkeys(("x", "y", "x_train", "y_train"), np.ones(6)), "needs arrays"),
        ({"x": np.array([{}] * 6), "y": np.ones(6)}, "plain arrays"),
    ],
)
def test_bad_npz(tmp_path, contents, message):
    path = tmp_path / "data.npz"
    np.savez(path, **contents)
    with pytest.raises(ValueError, match=message):
        rf.load_data(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="truncated"):
        rf.load_data(path)


def test_the_default_is_the_digits():
    data = rf.load_data()
    assert (data.x.shape, data.y_test.shape) == ((1438, 64), (359, 10))
    with pytest.raises(FileNotFoundError, match="Did you mean 'mnist'"):
        rf.load_data("minst")
