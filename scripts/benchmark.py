"""Time the solvers on their defaults beside their peers, and check how they and every feature scale. Prints Markdown.

Real data come from the folder that TRPCA_REFERENCE_DIR names; without it, built-in volumes stand in.
"""

import argparse
import contextlib
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmark_background import CLIPS, background
from benchmark_denoising import HEADERS, denoisers, denoising_quality, denoising_size
from benchmark_features import HEADER, features
from benchmark_inputs import PLANTED_RANK, Damage, Input
from benchmark_runs import Bench, Contender, Run

from trpca_cli.machine import usable_cores

Rows = Iterator[list[str]]

TRPCA = Contender("trpca", {"transform": "dft"})
WHOLE_TEST001 = Input("Test001", (158, 238, 200), "impulse")


def _size(run: Run) -> str:
    return f"{run.peak_bytes / 1e6:,.0f} MB"


def _compare(bench: Bench, ours: Contender, peer: Contender, given: Input, peer_run: Run | None = None) -> list[str]:
    theirs = peer_run or bench.run(peer, given)
    mine, share = bench.run(ours, given), bench.kernel_share(ours, given)
    quality = (
        f"RSE {mine.rse:.1e} / {theirs.rse:.1e}" if given.data == "planted" else f"{mine.psnr:.2f} / {theirs.psnr:.2f}"
    )
    return [
        f"`{ours}`",
        f"`{peer}`",
        given.describe(bench.root),
        f"{mine.seconds:.2f} / {theirs.seconds:.1f}",
        f"**{theirs.seconds / mine.seconds:.0f}×**",
        f"{_size(mine)} / {_size(theirs)}",
        quality,
        f"{bench.distance(mine, theirs):.1e}",
        "–" if share is None else f"{share:.0%}",
    ]


def _best_weight(
    bench: Bench, name: str, options: dict[str, str], key: str, start: float, given: Input
) -> tuple[Contender, Run]:
    """Climb a ladder of weights √2 apart until both neighbours score lower."""
    tried: dict[int, tuple[Contender, Run]] = {}
    best = 0
    while untried := [rung for rung in (best, best + 1, best - 1) if rung not in tried]:
        contender = Contender(name, {**options, key: start * 2 ** (untried[0] / 2)})
        tried[untried[0]] = contender, bench.run(contender, given)
        best = max(tried, key=lambda rung: tried[rung][1].psnr)
    return tried[best]


def trpca(bench: Bench) -> Rows:
    for given in (Input("Test001", (158, 238, 50), "impulse"), Input("hall", (144, 176, 50), "impulse")):
        yield _compare(bench, TRPCA, Contender("textbook.lu"), given)


def tensorly(bench: Bench) -> Rows:
    for given in (Input("Test001", (158, 200, 30), "impulse"), Input("heart", (176, 176, 30), "impulse")):
        n1, n2, n3 = given.shape
        ours, _ = _best_weight(bench, TRPCA.name, TRPCA.options, "lam", 2 / math.sqrt(max(n1, n2) * n3), given)
        peer, run = _best_weight(bench, "tensorly", {}, "reg_E", 0.05, given)
        yield _compare(bench, ours, peer, given, run)


def tnn(bench: Bench) -> Rows:
    for given in (Input("Test001", (158, 238, 20), "bernoulli"), Input("heart", (160, 160, 20), "bernoulli")):
        yield _compare(bench, Contender("tnn"), Contender("textbook.lu"), given)


def tctv(bench: Bench) -> Rows:
    for damage in ("bernoulli", "impulse"):
        for given in (Input("Test001", (112, 112, 16), damage), Input("starfish", (224, 224, 3), damage)):
            yield _compare(bench, Contender("tctv"), Contender("textbook.tctv"), given)


def pcp(bench: Bench) -> Rows:
    for given in (WHOLE_TEST001, Input("heart", (192, 192, 110), "impulse")):
        yield _compare(bench, Contender("pcp"), Contender("pyrpca"), given)


def itcurc(bench: Bench) -> Rows:
    # The peer stops as soon as its RSE is about 1e-3; ours goes on to its default tolerance.
    peer = Contender("textbook.itcurc", {"rank": PLANTED_RANK, "tol": 1e-3})
    yield _compare(bench, Contender("itcurc", {"rank": PLANTED_RANK}), peer, Input("planted", (768, 768, 256), "tccs"))


def p(bench: Bench) -> Rows:
    papers_input = replace(WHOLE_TEST001, damage="additive")
    for lam, given in (("paper", papers_input), ("theory", papers_input), ("theory", WHOLE_TEST001)):
        few, every = (bench.run(Contender("trpca", {"lam": lam, "p": rows}), given) for rows in (20, None))
        yield [
            f"`trpca lam={lam}`: time at p = 20 over p = n3",
            given.describe(bench.root),
            f"{few.seconds:.2f} s / {every.seconds:.2f} s",
            f"{few.seconds / every.seconds:.2f}",
        ]


def threads(bench: Bench) -> Rows:
    one, two = (bench.run(Contender("trpca"), WHOLE_TEST001, count) for count in (1, 2))
    figures = f"{one.seconds:.2f} s / {two.seconds:.2f} s"
    yield [
        "`trpca`: time on one thread over two",
        WHOLE_TEST001.describe(bench.root),
        figures,
        f"{one.seconds / two.seconds:.2f}",
    ]


def frames(bench: Bench) -> Rows:
    cases: list[tuple[Contender, Damage]] = [
        (Contender("trpca"), "impulse"),
        (Contender("itcurc", {"rank": 5}), "tccs"),
        (Contender("rcurc", {"rank": 1}), "ccs"),
    ]
    for contender, damage in cases:
        inputs = [Input("highway", (120, 160, count), damage) for count in (1600, 160)]
        long, short = (bench.run(contender, given) for given in inputs)
        described = " / ".join(given.describe(bench.root) for given in inputs)
        assert long.seconds_per_iteration and short.seconds_per_iteration
        figures = f"{1e3 * long.seconds_per_iteration:.1f} ms / {1e3 * short.seconds_per_iteration:.1f} ms"
        yield [
            f"`{contender}`: time per iteration",
            described,
            figures,
            f"{long.seconds_per_iteration / short.seconds_per_iteration:.1f}",
        ]
        yield [
            f"`{contender}`: peak memory",
            described,
            f"{_size(long)} / {_size(short)}",
            f"{long.peak_bytes / short.peak_bytes:.1f}",
        ]


def highway(bench: Bench) -> Rows:
    shape = (240, 320, 1699)
    for contender, given in (
        (Contender("rcurc"), Input("highway", shape, "ccs")),
        (Contender("trpca", {"p": 10}), Input("highway", shape, "impulse")),
    ):
        run = bench.run(contender, given)
        figures = f"{_size(run)} / {run.input_bytes / 1e6:,.0f} MB, in {run.seconds:.1f} s"
        yield [
            f"`{contender}`: peak memory over the float32 tensor",
            given.describe(bench.root),
            figures,
            f"{run.peak_bytes / run.input_bytes:.1f}",
        ]


TABLES: dict[tuple[str, ...], list[Callable[[Bench], Rows]]] = {
    ("Ours", "Peer", "Input", "Seconds", "Speed-up", "Peak memory", "PSNR, dB", "Distance", "In BLAS, LAPACK, FFT"): [
        trpca,
        tensorly,
        tnn,
        tctv,
        pcp,
        itcurc,
    ],
    HEADER: [features],
    ("Check", "Input", "Measured", "Ratio"): [p, threads, frames, highway],
    ("Subtractor", *CLIPS, "Mean F1", "Frames a second", "Peak memory, 500 / 5,000 frames"): [background],
    HEADERS["peers"]: [denoisers],
    HEADERS["scaling"]: [denoising_size],
    HEADERS["quality"]: [denoising_quality],
}


def main() -> None:
    names = [rows.__name__ for table in TABLES.values() for rows in table]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=names, help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--threads", type=int, default=usable_cores(), help="for us and for the peers' BLAS")
    parser.add_argument("--keep", type=Path, help="keep inputs and the peers' results here, and reuse them next time")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"no rows named {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    print(f"Threads: {arguments.threads}. In a comparison, pairs are ours / the peer's.")
    for header, table in TABLES.items():
        if chosen := [rows for rows in table if rows.__name__ in arguments.rows]:
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for rows in chosen:
            with contextlib.nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as root:
                Path(root).mkdir(parents=True, exist_ok=True)
                for cells in rows(Bench(Path(root), arguments.threads)):
                    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
