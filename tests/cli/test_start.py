"""What the command imports, and the compiled code that it keeps between runs."""

import json
import os
import stat
import subprocess
import sys

import pytest

from rftheory.cli import COMMANDS, cache

posix = pytest.mark.skipif(os.name != "posix", reason="it sets owners and modes")
# The real entry point, with one small program in place of a command's work.
SMALL_RUN = """
import json, sys, rftheory.cli as cli
from rftheory.__main__ import run

def main():
    import jax
    events = []
    jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
    value = jax.jit(lambda x: x * x)(3.0).item()
    hits = sum(name.endswith("cache_hits") for name in events)
    print(json.dumps([value, hits, jax.config.jax_compilation_cache_max_size]))

cli.main, cli.load, sys.argv[1:] = main, len, ["risk"]
run()
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A cache that does not exist yet, below folders that anyone can enter."""
    monkeypatch.setenv("RFTHEORY_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    pretend(monkeypatch, [tmp_path, *tmp_path.parents], st_mode=stat.S_IFDIR | 0o755)
    return tmp_path / "cache"


def pretend(monkeypatch, paths, **changes):
    """Only root can give a folder away, and pytest's own folders must stay closed."""
    real = type(paths[0]).lstat

    def lstat(path):
        status = list(real(path))
        for name, value in changes.items() if path in paths else ():
            status[getattr(stat, name.upper())] = value
        return os.stat_result(status)

    monkeypatch.setattr(type(paths[0]), "lstat", lstat)


def start(script=SMALL_RUN):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-B", "-c", script], text=True, **pipes)


def hits(process):
    printed, complaints = process.communicate()
    assert (process.returncode, complaints) == (0, "")
    value, count, bound = json.loads(printed)
    assert (value, bound) == (9, cache.MOST_BYTES)
    return count


def test_help_imports_no_numerical_library_and_writes_nothing(home):
    words = [sys.executable, "-X", "importtime", "-m", "rftheory", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "jax", "sympy", "pandas", "xarray", "matplotlib"})
    assert all(name in done.stdout for name in COMMANDS)
    assert not home.exists()


def test_a_mistyped_command_gets_an_error(run_command):
    assert "No such command" in run_command("phasemap --k 2", status=2)


def test_the_library_sets_up_no_cache(home, run_command):
    before = dict(os.environ)
    run_command("risk --k 0", status=2)
    assert dict(os.environ) == before
    assert not home.exists()


@posix
def test_a_new_folder_is_private_whatever_the_umask(home):
    mask = os.umask(0)
    folder = cache.private_folder()
    assert os.umask(mask) == 0
    assert folder.parent == home
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, folder)] == [0o700] * 2


@posix
@pytest.mark.parametrize(
    ("parent", "own", "is_used"),
    [
        (0o755, 0o700, True),
        (0o1777, 0o700, True),
        (0o777, 0o700, False),
        (0o775, 0o700, False),
        (0o700, 0o770, False),
        (0o700, 0o707, False),
    ],
)
def test_a_folder_that_others_can_change_is_not_used(home, capsys, parent, own, is_used):
    folder = cache.private_folder()
    folder.chmod(own)
    home.chmod(parent)
    assert cache.private_folder() == (folder if is_used else None)
    assert ("RFTHEORY_CACHE" in capsys.readouterr().err) != is_used


@posix
def test_a_group_folder_below_a_closed_one_is_safe(home, monkeypatch):
    monkeypatch.setenv("RFTHEORY_CACHE", str(home / "downloads"))
    folder = cache.private_folder()
    folder.parent.chmod(0o775)
    assert cache.private_folder() == folder
    home.chmod(0o710)
    assert cache.private_folder() is None


@posix
@pytest.mark.parametrize("levels", [0, 1])
def test_another_users_folder_is_not_used(home, monkeypatch, capsys, levels):
    folder = cache.private_folder()
    pretend(monkeypatch, [[folder, home][levels]], st_uid=os.geteuid() + 1)
    assert cache.private_folder() is None
    assert "another user owns" in capsys.readouterr().err


@posix
def test_a_link_is_judged_by_where_it_leads(home, tmp_path):
    folder = cache.private_folder()
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    folder.symlink_to(folder.rename(tmp_path / "open" / "moved"))
    assert cache.private_folder() is None


@posix
def test_a_folder_that_cannot_be_made_is_done_without(home, capsys):
    home.write_text("a file")
    assert cache.private_folder() is None
    assert capsys.readouterr().err == ""


def test_a_users_own_cache_is_left_alone(home, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "theirs")
    before = dict(os.environ)
    cache.switch_on()
    assert dict(os.environ) == before
    assert not cache.recovers_from("Error reading persistent compilation cache entry")


@posix
@pytest.mark.slow
def test_runs_share_their_code_and_outlive_a_full_disk_and_damage(home):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert hits(start(no_room + SMALL_RUN)) == 0
    assert not list(home.glob("*/*-cache"))
    assert sum(map(hits, [start(), start()])) <= 1
    (entry,) = home.glob("*/*-cache")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [hits(start()), hits(start())] == [0, 1]
