import pytest

from trpca_cli.cli.arguments import parse_arguments
from trpca_cli.cli.composing import CONF, Composer
from trpca_cli.cli.expanding import expand
from trpca_cli.config.applicable_keys import tailor
from trpca_cli.running.dry_run import use_stand_in
from trpca_cli.running.plan import make_plan

TABLE = "solver.rank=2 solver.max_iter=3"
#: A smaller form of each preset, and a figure that it must draw.
SMALLER = {
    "rit_synthetic": ("data.shape=[14,14,40] transform.p=20,40", "sweep_transform_p"),
    "rit_video": ("data.shape=[20,24,40] transform.p=20,40", "scores_per_slice"),
    "su_figure_2_5": ("data.max_shape=[32,32,3] solver.rank=2 solver.max_iter=3", "slices"),
    "su_figure_2_6": (
        "data.shape=[30,30,2] data.rank=2 sampling.delta=0.2,0.5 sampling.p=0.2,1",
        "phase_transition_3d",
    ),
    "su_figure_2_7": ("data.shape=[40,40,2] sampling.delta=0.25,0.35 solver.max_iter=5 trials=1", "convergence"),
    "su_table_2_2": (f"data.max_shape=[32,32,3] {TABLE} sampling.rate=0.2", "slices"),
    "su_table_2_3": (f"data.max_shape=[24,24,2] {TABLE} sampling.rate=0.1,0.3", "errors"),
    "su_table_2_4": (f"data.shape=[24,3,24] {TABLE} sampling.rate=0.28", "slices"),
    "su_figure_3_2": ("data.shape=[300,300,1] data.rank=2 noise.c=10 solver.max_iter=5", "convergence"),
    "su_table_3_1": ("data.shape=[20,24,40] data.crop=[:,:,::2] experiment.slices=[5]", "foreground"),
    "mvetlc_table_4": ("data.shape=[60,24,2] trials=1", "clusters"),
    "lrtc_hangzhou": ("data.shape=[12,8,18] solver=lrtc", "slices"),
    "rctv_demo": ("data.max_shape=[24,24,16]", "slices"),
    "leaderboard": ("data=mri data.max_shape=[20,20,4] solver=auto,tctv,median", "quality_against_time"),
}
NAMES = sorted(path.stem for path in CONF.glob("experiment/*.yaml"))


@pytest.mark.parametrize("name", NAMES)
def test_a_smaller_form_runs(run, name):
    line, figure = SMALLER[name]
    done = run(f"-m experiment={name} {line}", figures=True)
    assert done.code == 0, done.out + done.err
    assert set(done.rows["status"]) <= {"converged", "stalled", "max_iter"}
    assert (done.folder / "figures" / f"{figure}.pdf").exists()


@pytest.mark.parametrize("name", NAMES)
def test_every_cell_fits_at_the_papers_scale(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TRPCA_DATA_DIR", str(tmp_path / "empty"))
    arguments = parse_arguments(
        [f"experiment={name}", "scale=paper", "trials=1"] + ["data=mri"] * (name == "leaderboard")
    )
    with Composer(arguments) as composer:
        cells, experiment = expand(arguments, composer)
    for cell in cells:
        use_stand_in(cell, tmp_path)
    refusals = [trial.refusal for trial in make_plan(cells, experiment, tailor(cells), 0).trials if trial.refusal]
    assert not [reason for _, reason in refusals if "the extra 'torch'" not in reason]


def test_published_figures_stand_beside_ours(run):
    done = run(
        f"-m experiment=su_table_2_3 data.max_shape=[24,24,2] solver=itcurc,median {TABLE} sampling.rate=0.1,0.3"
    )
    summary = (done.folder / "summary.md").read_text()
    (line,) = [line for line in summary.splitlines() if line.startswith("| PSNR (dB) | ITCURC-27 ")]
    assert line.endswith("| 22.16 | 31.25 |")
    assert "published: rate=0.3" in summary and "scale=quick" in summary and "24 × 24 × 2" in summary
    assert set(done.rows["solver"]) == {"itcurc", "median"}


def test_methods_are_picked_by_name(run):
    line = f"experiment=su_table_2_3 data.max_shape=[24,24,2] {TABLE} sampling.rate=0.3"
    assert list(run(line, "experiment.only=[ITCURC-27,*defaults]").rows["method"]) == [
        "ITCURC-27",
        "ITCURC, our defaults",
    ]
    refused = run(line, "experiment.only=ITCURC-28")
    assert refused.code == 2 and "ITCURC-28 is not among the methods" in refused.err


def departures_of(line):
    with Composer(arguments := parse_arguments(line.split())) as composer:
        return [text for text in expand(arguments, composer)[1].departures if text.startswith("Unlike")]


def test_a_quick_preset_names_every_departure():
    (text,) = departures_of("experiment=su_table_2_3")
    parts = set(text.removesuffix(".").partition("ran with ")[2].split("; "))
    assert parts == {
        "solver.rank=5 instead of 35",
        "trials=1 instead of 30",
        "data.max_shape=[160,160,12]",
        "the built-in data instead of decathlon_heart",
    }
    assert not departures_of("experiment=su_table_2_3 scale=paper threads=1 solver=tnn")
    assert "with trials=5 instead of 30." in departures_of("experiment=su_table_2_3 scale=paper trials=5")[0]


def test_departures_stand_under_every_table(run):
    done = run("-m experiment=su_table_2_3 data.max_shape=[24,24,2] solver=itcurc sampling.rate=0.1,0.3")
    for name in ("summary.md", "summary.tex", "main_table.md", "main_table.tex", "report.html"):
        text = (done.folder / name).read_text()
        assert "solver.rank=5 instead of 35" in text and "no step lengths" in text, name


@pytest.mark.parametrize("name", NAMES)
def test_a_quick_preset_needs_no_download(name):
    with Composer(parse_arguments([])) as composer:
        keys = composer.compose({"experiment": name})["experiment"]
    assert "data.sample" not in str(keys | {"paper": ""})


def test_help_describes_the_experiment(run):
    done = run("experiment=su_table_2_3 --help")
    assert done.code == 0 and not done.folder.exists()
    assert all(text in done.out for text in ("MRI completion", "ITCURC-27", "trials=30", "dry_run=true"))
    refused = run("experiment=su_table_23 --help")
    assert refused.code == 2 and "did you mean su_table_2_3" in refused.err
