"""CIFAR-10 and MPIIGaze, on small files written here in their published layouts."""

import tarfile

import numpy as np
import pytest
from scipy.io import savemat

import rftheory as rf
from rftheory.data import cifar, downloads


@pytest.fixture
def batches(tmp_path):
    """Every image has red 200 at row 1, column 2, and blue 100 at row 3, column 0."""
    folder = tmp_path / "cifar-10-batches-bin"
    folder.mkdir()
    for name in [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]:
        content = bytearray()
        for label in range(10):
            pixels = bytearray(3072)
            pixels[1 * 32 + 2], pixels[2048 + 3 * 32] = 200, 100
            content += bytes([label]) + pixels
        (folder / name).write_bytes(content)
    return folder


def packed(folder):
    with tarfile.open(folder.parent / cifar.ARCHIVE, "w:gz") as archive:
        archive.add(folder, folder.name)
    return folder.parent / cifar.ARCHIVE


def test_cifar_from_its_folder_its_parent_or_its_archive(batches, monkeypatch):
    data = rf.load_data("cifar10", folder=batches, scale="none")
    assert (len(data.x), len(data.x_test), data.image_shape) == (50, 10, (32, 32, 3))
    image = data.x[7].reshape(data.image_shape)
    assert (image[1, 2, 0], image[3, 0, 2], image.sum(), data.y[7].argmax()) == (200, 100, 300, 7)
    for source in (batches.parent, packed(batches)):
        assert rf.load_data(source, scale="none").digest == data.digest
    asked = []
    monkeypatch.setattr(
        downloads, "fetch", lambda *request: asked.append(request[2]) or batches.parent
    )
    assert rf.load_data("cifar10", scale="none").digest == data.digest
    assert list(asked[0]) == ["cifar-10-binary.tar.gz"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "whole records"),
        (lambda data: data[:-3073], "cut short"),
        (lambda data: b"\x0b" + data[1:], "label above 9"),
    ],
)
def test_a_damaged_batch(batches, spoil, message):
    path = batches / "data_batch_3.bin"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        rf.load_data(batches)


def test_a_cut_archive_and_the_pickled_version(batches):
    archive = packed(batches)
    whole = archive.read_bytes()
    for length in range(10, len(whole) // 2, 37):
        archive.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            rf.load_data(archive)
    for path in list(batches.iterdir()):
        path.rename(path.with_suffix(""))
    with pytest.raises(FileNotFoundError, match="pickled"):
        rf.load_data(batches)


@pytest.fixture
def gaze_folder(tmp_path):
    """A right eye's pixels hold its subject's number, and a left eye's its photograph's."""
    lists = tmp_path / "MPIIGaze/Evaluation Subset/sample list for eye image"
    lists.mkdir(parents=True)
    for subject in range(15):
        days = tmp_path / f"MPIIGaze/Data/Normalized/p{subject:02}"
        days.mkdir(parents=True)
        for day, photographs in (("day01", [1, 2, 3]), ("day02", [9])):
            count = len(photographs)
            eyes = {
                eye: {
                    "gaze": np.tile(
                        [-np.sin(yaw), 0, -np.cos(yaw)] if count > 1 else [0, -0.5, -(0.75**0.5)],
                        (count, 1),
                    ),
                    "image": np.ones((count, 36, 60), np.uint8) * np.uint8(shade).reshape(-1, 1, 1),
                    "pose": np.zeros((count, 3)),
                }
                for eye, yaw, shade in (("right", 0.1, subject), ("left", 0.3, photographs))
            }
            names = np.array([[f"{number:04}.jpg"] for number in photographs], dtype=object)
            savemat(days / f"{day}.mat", {"data": eyes, "filenames": names})
        (lists / f"p{subject:02}.txt").write_bytes(
            b"day01/0003.jpg left\r\nday02/0009.jpg right\r\n"
        )
    return tmp_path


def test_mpiigaze(gaze_folder):
    data = rf.load_data("mpiigaze", folder=gaze_folder, scale="none")
    assert (len(data.x), len(data.x_test), data.image_shape) == (24, 6, (36, 120, 1))
    corners = data.x_test.reshape(6, 36, 120)[:, 0, [59, 60]]
    assert corners.tolist() == [[subject, number] for subject in (12, 13, 14) for number in (3, 9)]
    np.testing.assert_allclose(data.y[:2], [[0, 0.2], [np.pi / 6, 0]], atol=1e-12)
    assert rf.load_data(gaze_folder / "MPIIGaze", scale="none").digest == data.digest


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("p03.txt", b"day01/0004.jpg left", "line 1: day01.mat has no 0004.jpg"),
        ("p03.txt", b"day01 0003.jpg", "expected a line like"),
        ("p03/day02.mat", b"MATLAB", "not a day of MPIIGaze"),
    ],
)
def test_damaged_gaze_files(gaze_folder, pattern, content, message):
    next(gaze_folder.rglob(pattern)).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        rf.load_data(gaze_folder)


def test_mpiigaze_is_never_downloaded():
    with pytest.raises(ValueError, match="terms to accept"):
        rf.load_data("mpiigaze")
