"""A cohort with planted classes and marker genes."""

import numpy as np

from trpca_cli.data.cohort.model import Cohort, View
from trpca_cli.errors import InputError

# In units of the noise's standard deviation.
_CLASS_EFFECT, _SHARED_EFFECT, _MARKER_DEVIATION = 0.7, 0.4, (8.0, 12.0)
_SHARED_FACTORS = 2
_MARKER_SHARE, _MOST_MARKERS, _SAMPLES_HIT = 0.05, 500, 0.1
#: Name, baseline and unit of each kind of view. Their units differ by orders of magnitude, as in real cohorts.
_VIEWS = (("expression", 8000.0, 300.0), ("methylation", 0.5, 0.02), ("copy_number", 0.0, 0.5))


def generate_cohort(
    shape: tuple[int, int, int], classes: int, rng: np.random.Generator, effect: float | None = None
) -> Cohort:
    """Each view is class profiles + shared factors + noise, with large deviations of marker genes in a few samples.

    Samples are stored class by class, as real cohorts often are.
    """
    if len(shape) != 3 or min(shape[:2]) < 2 or shape[2] < 1:
        raise InputError(f"data.shape={list(shape)} must give at least 2 genes, 2 samples and 1 view")
    genes, samples, views = shape
    if not 2 <= classes <= samples:
        raise InputError(f"data.classes={classes} must be between 2 and the number of samples, {samples}")
    membership = np.arange(samples) * classes // samples
    scores = np.vstack(
        [
            (effect or _CLASS_EFFECT) * np.eye(classes)[:, membership],
            _SHARED_EFFECT * rng.normal(size=(_SHARED_FACTORS, samples)),
        ]
    ).astype(np.float32)
    markers = np.sort(rng.choice(genes, int(np.clip(_MARKER_SHARE * genes, 1, _MOST_MARKERS)), replace=False))
    hits = max(1, round(_SAMPLES_HIT * samples))
    gene_names, made = _numbered("gene", genes), []
    for view in range(views):
        name, baseline, unit = _VIEWS[view % len(_VIEWS)]
        name = name if view < len(_VIEWS) else f"{name}_{view // len(_VIEWS) + 1}"
        table = rng.standard_normal((genes, samples), np.float32)
        table += rng.standard_normal((genes, len(scores)), np.float32) @ scores
        table += rng.standard_normal((genes, 1), np.float32)
        for gene in markers:
            deviations = rng.choice([-1, 1], hits) * rng.uniform(*_MARKER_DEVIATION, hits)
            table[gene, rng.choice(samples, hits, replace=False)] += deviations
        made.append(View(name, gene_names, baseline + unit * table))
    return Cohort(
        samples=_numbered("sample", samples),
        views=made,
        labels=[f"class_{number + 1}" for number in membership],
        outlying_genes=[gene_names[gene] for gene in markers],
    )


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number:0{len(str(count))}}" for number in range(1, count + 1)]
