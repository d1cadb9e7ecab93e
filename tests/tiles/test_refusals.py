import errno
import fcntl
import os
import shutil
import socket

import numpy as np
import pytest

from trpca_cli.data.files import File

RESTORE = "mode=restore data=video data.path=damaged.npy"


@pytest.fixture(autouse=True)
def damaged(run, field, holed):
    np.save("damaged.npy", holed(field((64, 64, 16))))


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("solver=tnn memory=1MB", "solver=tnn cannot work in tiles; these can: auto"),
        ("memory=100KB", "Even in tiles it needs"),
        ("memory=2MB data.roles=[item,item,band]", "memory allows 2 MB"),
        ("memory=2MB mode=benchmark", "memory allows 2 MB"),
        ("memory=plenty", "memory=plenty"),
        ("memory=0", "memory=0"),
        ("memory=2MB scheduler=nonsense://127.0.0.1:1", "no Dask scheduler answers"),
    ],
)
def test_what_cannot_run_in_tiles_is_refused_with_the_cause(run, keys, message):
    refused = run(f"{RESTORE} {keys}".removeprefix("mode=restore" * ("mode=" in keys)))
    assert refused.code == 2 and message in refused.err and not refused.folder.exists()


def test_a_budget_below_the_program_itself_is_refused(run):
    assert "any job needs about" in run(f"{RESTORE} memory=50MB").err


@pytest.mark.usefixtures("small_tiles")
def test_a_full_disk_is_found_before_any_work(run, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=500_000))
    monkeypatch.setattr("trpca_cli.data.files.File.parts", None)
    refused = run(f"{RESTORE} memory=2MB")
    assert refused.code == 2 and "of disk space" in refused.err and not refused.folder.exists()


@pytest.mark.usefixtures("small_tiles")
def test_a_scheduler_that_is_not_there_is_named(run, monkeypatch):
    monkeypatch.setattr("trpca_cli.running.cluster._TIMEOUT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"scheduler={address}: no Dask" in run(f"{RESTORE} memory=2MB scheduler={address}").err


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(("value", "message"), [(np.nan, "every entry is missing"), (np.inf, "infinite values")])
def test_unusable_values_are_refused_as_in_a_whole_run(run, value, message):
    np.save("damaged.npy", np.full((64, 64, 16), value, np.float32))
    refused = run(f"{RESTORE} memory=2MB")
    assert refused.code == 2 and message in refused.err


@pytest.mark.usefixtures("small_tiles")
def test_a_failed_write_leaves_no_file_and_keeps_the_tiles(run, monkeypatch):
    def fail(self, stored, region, target):
        target.write_bytes(b"half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("trpca_cli.formats.arrays.numpy_files.NpySource.save", fail)
        failed = run(f"{RESTORE} solver=gp memory=2MB", into="out")
    assert failed.code and "resumes from the tiles" in failed.err and not list(failed.folder.rglob("restored*"))
    first, *_ = tiles = sorted(failed.folder.glob(".tiles/*/tile-*"))
    first.write_bytes(first.read_bytes()[:-99])
    again = run(f"{RESTORE} solver=gp memory=3MB", into="out")
    assert f"{len(tiles) - 1} of {len(tiles)} tiles are already done" in again.err
    assert not np.isnan(again.array("restored")).any()


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("is_put_back", [False, True], ids=["after the run", "during the copy"])
def test_an_input_that_changes_during_the_copy_leaves_nothing_to_resume_from(run, monkeypatch, is_put_back):
    original, parts = np.load("damaged.npy"), File.parts

    def changing(self, in_pieces):
        np.save("damaged.npy", original + 1000)
        yield from parts(self, in_pieces)
        if is_put_back:
            np.save("damaged.npy", original)

    line = f"{RESTORE} solver=gp memory=2MB"
    with monkeypatch.context() as patch:
        patch.setattr(File, "parts", changing)
        refused = run(line, into="out")
    assert refused.code == 2 and "changed" in refused.err
    np.save("damaged.npy", original)
    again = run(line, into="out")
    assert "already done" not in again.err and again.array("restored").max() < 300


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("library", ["glibc", "musl"])
def test_a_disk_without_fallocate_will_do(run, monkeypatch, library):
    def fallocate(descriptor, offset, length):
        """As posix_fallocate(3) describes each library on such a disk."""
        if library == "musl":
            raise OSError(errno.EOPNOTSUPP, "Operation not supported")
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_APPEND | os.O_ACCMODE) != os.O_RDWR:
            raise OSError(errno.EBADF, "Bad file descriptor")

    monkeypatch.setattr(os, "posix_fallocate", fallocate, raising=False)
    done = run(f"{RESTORE} solver=gp memory=2MB save_arrays=true")
    assert done.row["tiles"] > 1 and not np.isnan(done.array("restored")).any()
