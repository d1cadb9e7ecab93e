"""What a command leaves out, so that a small or repeated one is quick."""

import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.store.arrays import save_arrays

LINE = "data=file data.path=smooth.npy solver=median"


def test_a_repeated_command_keeps_its_report_until_it_is_outdated_or_lost(run, smooth):
    first = run(LINE, into="out")
    page = first.folder / "report.html"
    written = page.stat().st_ino, page.stat().st_mtime_ns
    assert run(LINE, into="out").out == first.out
    assert (page.stat().st_ino, page.stat().st_mtime_ns) == written
    page.unlink()
    assert run(LINE, into="out").code == 0 and page.exists()
    assert len(run(f"{LINE} seed=1", into="out").rows) == 2


def test_a_restore_that_changes_nothing_stores_its_values_once(run, smooth):
    done = run("mode=restore data=file data.path=smooth.npy")
    assert (done.folder / "recovered.npy").samefile(done.folder / "observed.npy")
    assert np.array_equal(done.array("recovered"), smooth) and not done.array("sparse").any()


@given(st.lists(st.integers(0, 59_999), max_size=3), st.sampled_from(["f4", "f8", "u1", "?"]))
def test_numpy_reads_arrays_that_are_mostly_holes(tmp_path_factory, places, dtype):
    folder, array = tmp_path_factory.mktemp("arrays"), np.zeros((100, 200, 3), dtype)
    array.flat[places] = 1
    save_arrays({"sparse": array.T}, folder)
    saved = np.load(folder / "sparse.npy")
    assert saved.dtype == array.dtype and np.array_equal(saved, array.T)


def test_reporting_imports_no_library_that_only_some_figures_need():
    code = "import sys, trpca_cli.tasks.registry as r; [task.plots() for task in r.all_tasks()]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.stats", "sklearn"} & set(loaded)


def test_planning_imports_no_library_that_only_some_runs_need():
    code = "import sys, trpca_cli.running.sweep as s; s.all_tasks(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.stats", "sklearn", "openpyxl", "matplotlib", "xarray"} & set(loaded)
