"""`data.sample`. Downloads go only to a server on loopback, through a catalogue that names nothing else."""

import csv
import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from trpca_cli.cli.arguments import parse_arguments
from trpca_cli.cli.composing import Composer
from trpca_cli.cli.expanding import expand
from trpca_cli.config.applicable_keys import tailor
from trpca_cli.config.job import Job
from trpca_cli.data import catalogue
from trpca_cli.data.fetching import check

VALUES = np.random.default_rng(0).integers(0, 255, (12, 10, 6), np.uint8)
QUICK = "solver=median sampling=full noise=none"


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def archive(members):
    def write(buffer):
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            for name, content in members.items():
                item = tarfile.TarInfo(name)
                item.size = len(content)
                tar.addfile(item, io.BytesIO(content))

    return saved(write)


CUBE = saved(lambda buffer: np.save(buffer, VALUES))
FRAMES = {f"set/clip/{k}.png": saved(lambda to, k=k: Image.fromarray(VALUES[..., k]).save(to, "png")) for k in range(6)}
ARCHIVE = archive({"set/other.npy": b"other", "set/cube.npy": CUBE, "set/clip/.DS_Store": b"stray", **FRAMES})


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = CUBE if self.path.endswith(".npy") else ARCHIVE
        if self.server.fault == "absent":
            self.send_error(404)
        elif self.server.fault != "silent":
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"corrupt": content[::-1], "cut": content[:100]}.get(self.server.fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.fault, server.cache = [], None, tmp_path / "cache"
        header = catalogue.CATALOGUE.read_text().partition("\n")[0].split(",")
        with (tmp_path / "catalogue.csv").open("w") as file:
            writer = csv.DictWriter(file, header)
            writer.writeheader()
            for name, member in {
                "cube": "",
                "packed": "set/cube.npy",
                "clip": "set/clip",
                "lost": "set/no.npy",
            }.items():
                content, published = (ARCHIVE, "all.tar.gz") if member else (CUBE, "published.npy")
                writer.writerow(
                    {"name": name, "kind": "video", "shape": "12x10x6", "roles": "space space band", "member": member}
                    | {"bytes": len(content), "checksum": f"sha256:{hashlib.sha256(content).hexdigest()}"}
                    | {"url": f"http://127.0.0.1:{server.server_port}/{published}", "credit": "A lab", "terms": "CC0"}
                )
        monkeypatch.setattr(catalogue, "CATALOGUE", tmp_path / "catalogue.csv")
        monkeypatch.setenv("TRPCA_DATA_DIR", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def cached(server):
    return sorted(str(path.relative_to(server.cache)) for path in server.cache.rglob("*"))


@pytest.mark.parametrize(
    ("name", "kept"),
    [("cube", ["cube.npy"]), ("packed", ["packed.npy"]), ("clip", ["clip", *(f"clip/{k}.png" for k in range(6))])],
)
def test_a_sample_is_fetched_once_and_credited(run, server, name, kept):
    first, second = (run(f"data.sample={name} {QUICK}") for _ in range(2))
    assert np.array_equal(first.array("observed"), VALUES) and second.code == 0
    assert first.row["data"] == "video" and "band" in first.row["data.roles"]
    assert len(server.requests) == 1 and cached(server) == kept
    assert f"Downloading {name}, about 1 MB" in first.err and "Downloading" not in second.err
    for report in ("summary.md", "report.html"):
        assert f"Credit for {name}: A lab. Terms: CC0." in (second.folder / report).read_text()


@pytest.mark.parametrize(
    ("fault", "cause"), [("absent", "404"), ("corrupt", "checksum"), ("cut", "connection"), ("silent", "connection")]
)
def test_a_bad_download_leaves_nothing_and_names_the_file_to_place(run, server, fault, cause):
    server.fault = fault
    failed = run(f"data.sample=packed {QUICK}")
    assert failed.code == 2 and cause in failed.err and not cached(server) and not failed.folder.exists()
    by_hand = server.cache / "packed.tar.gz"
    assert failed.err.rstrip().endswith(str(by_hand))
    by_hand.write_bytes(ARCHIVE)
    assert np.array_equal(run(f"data.sample=packed {QUICK}").array("observed"), VALUES)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("name", "cause"), [("cube", "checksum"), ("packed", "not 12 × 10 × 6")])
@pytest.mark.parametrize("dry", ["false", "true"])
def test_a_foreign_file_in_the_cache_is_refused_and_kept(run, server, name, cause, dry):
    server.cache.mkdir()
    np.save(path := server.cache / f"{name}.npy", VALUES[1:])
    refused = run(f"data.sample={name} {QUICK} dry_run={dry}")
    assert refused.code == 2 and cause in refused.err and str(path) in refused.err
    assert np.array_equal(np.load(path), VALUES[1:]) and not server.requests


def test_an_archive_without_its_member_leaves_nothing(run, server):
    refused = run(f"data.sample=lost {QUICK}")
    assert refused.code == 2 and "lacks set/no.npy" in refused.err and not cached(server)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("data.sample=cubes", "did you mean cube?"),
        ("data.sample=cube data.path=x.npy", "not both"),
        ("data=omics data.sample=cube", "no cohort"),
        ("data=synthetic data.sample=cube", "unknown key data.sample"),
        ("data.sample=cube solver.rnak=2", "unknown key solver.rnak"),
    ],
)
def test_a_bad_command_is_refused_before_any_download(run, server, line, message):
    refused = run(line)
    assert refused.code == 2 and message in refused.err and not server.requests


def test_a_cache_that_cannot_be_written_is_named(run, server):
    server.cache.write_text("a file, and so no folder")
    refused = run(f"data.sample=cube {QUICK}")
    assert refused.code == 2 and "TRPCA_DATA_DIR" in refused.err and not server.requests


def test_a_dry_run_announces_a_download_and_does_not_make_it(run, server):
    done = run(f"data.sample=packed {QUICK} dry_run=true")
    assert done.code == 0 and "Downloads: packed, 1 MB" in done.out and "12 × 10 × 6" in done.out
    assert not (server.requests or server.cache.exists())


def cells_of(line):
    with Composer(arguments := parse_arguments(line.split())) as composer:
        return expand(arguments, composer)[0]


@pytest.mark.parametrize(
    ("words", "sample"),
    [
        ("scale=paper", "ucsd_test001"),
        ("scale=paper data.sample=hall", "hall"),
        ("scale=quick", None),
        ("scale=paper data.path=mine.avi", None),
        ("scale=paper data.shape=[9,9,200]", None),
        ("scale=paper data=seismic", None),
    ],
)
def test_a_preset_takes_the_papers_data_unless_told_otherwise(words, sample):
    assert {cell.config["data"]["sample"] for cell in cells_of(f"experiment=rit_video {words}")} == {sample}


@pytest.fixture
def load(shared, monkeypatch):
    """Reads the reference folder's copies as a run would, but cannot download."""
    monkeypatch.setenv("TRPCA_DATA_DIR", str(shared / "samples" / "files"))

    def load(line):
        tailor(cells := cells_of(line))
        job = Job.of(cells[0])
        return job.header, job.data.load(False, np.dtype(np.float32), None)

    return load


def test_every_sample_has_the_published_shape_and_roles(load, shared):
    with (shared / "samples" / "catalogue.csv").open() as file:
        published = list(csv.DictReader(file))
    assert [row["name"] for row in published] == list(catalogue.catalogue())
    for row in published:
        entry = catalogue.catalogue()[row["name"]]
        assert (entry.url, entry.checksum, entry.member) == (row["url"], row["checksum"], row["member"])
        if entry.member or entry.classes or entry.name == "highway":  # Not there, mostly text, and slow to decode.
            continue
        check(entry)
        header, dataset = load(f"data.sample={entry.name} data.colour=joint")
        shape = tuple(map(int, row["shape"].split("x")))
        assert dataset.values.shape == (*shape, 1)[: max(3, len(shape))], entry.name
        assert ",".join(header.roles[: len(shape)]) == row["roles"]


def test_pixels_are_unfolded_into_the_scene(load, shared):
    scene = load("data.sample=jasper_ridge")[1].values
    spectra = loadmat(shared / "samples/files/jasper_ridge.mat")["Y"]
    assert np.array_equal(scene[7, 30], spectra[:, 7 + 30 * 100])
    frames = load("data.sample=escalator")[1].values.astype(float)
    assert np.abs(np.diff(frames, axis=1)).mean() < 0.4 * np.abs(frames - frames.mean()).mean()


def test_zeros_are_gaps_only_where_the_catalogue_says_so(load):
    assert np.isnan(load("data.sample=hangzhou")[1].values).any()
    assert not np.isnan(load("data.sample=nyc_taxi")[1].values).any()


@pytest.mark.parametrize(("line", "features"), [("", 800), ("_cnv data=omics", 100)])
def test_a_cohort_comes_with_its_classes(load, line, features):
    cohort = load(f"data.sample=tcga_coread{line}")[1].cohort
    assert cohort.shape == (features, 121, 1) and set(cohort.labels) == {"CMS1", "CMS3"}
