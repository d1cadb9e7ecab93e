"""`data=omics`: a cohort from a folder of tables, or a generated one."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.data.cohort.generator import generate_cohort
from trpca_cli.data.cohort.model import Cohort
from trpca_cli.data.dataset import Axis, Count, Data, Dataset, Header, Name, ShapeKey, as_shape
from trpca_cli.data.opening import stamp
from trpca_cli.errors import InputError
from trpca_cli.formats.source import region_shape
from trpca_cli.roles import Role

_ROLES = (Role.ITEM, Role.ITEM, Role.VARIABLE)


@functools.lru_cache(1)
def _read(folder: Path, label: str | None, _stamp: object) -> Cohort:
    from trpca_cli.data.cohort.files import read_cohort  # The readers of tables are slow to import.

    return read_cohort(folder, label)


class Omics(Data):
    name = "omics"
    defaults_file = "data/omics"

    path: str | None
    label: Name | None
    clusters: Count | None
    gene_scores: str | None
    top_genes: Count
    shape: ShapeKey
    classes: Annotated[int, Field(ge=2)]

    def _cropped(self, cohort: Cohort) -> Cohort:
        genes, samples, views = region = self.region(cohort.values.shape)
        return replace(
            cohort,
            values=cohort.values[region],
            genes=cohort.genes[genes],
            samples=cohort.samples[samples],
            views=cohort.views[views],
            labels=cohort.labels and cohort.labels[samples],
            files=cohort.files[: len(cohort.views)][views] + cohort.files[len(cohort.views) :],
        )

    def _cohort_in(self, folder: str) -> Cohort:
        return self._cropped(_read(Path(folder), self.label, stamp(Path(folder))))

    def cluster_count(self, labels: list[str | None] | None) -> int:
        count = self.clusters or len(set(labels or ()) - {None})
        if not count:
            raise InputError("the cohort has no labels, so give the number of clusters as data.clusters")
        return count

    def header(self, restoring: bool) -> Header:
        if self.roles is not None:
            raise InputError("data.roles does not apply to a cohort, which is always genes × samples × views")
        if self.path is None:
            header = Header(region_shape(self.region(self.shape)), _ROLES, "a generated cohort", is_random=True)
            clusters = self.clusters or self.classes
        else:
            cohort = self._cohort_in(self.path)
            header = Header(cohort.values.shape, _ROLES, Path(self.path).name, files=cohort.files, is_users=True)
            clusters = self.cluster_count(cohort.labels)
        if clusters > header.shape[1]:
            raise InputError(f"data.clusters={clusters} exceeds the {header.shape[1]} samples")
        if self.gene_scores:
            from trpca_cli.data.cohort.gene_scores import read_gene_scores

            read_gene_scores(Path(self.gene_scores))
            header = replace(header, files=[*header.files, Path(self.gene_scores)])
        # Scaling and reordering make two more copies.
        return replace(header, entry_bytes=12)

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        from trpca_cli.data.cohort.files import write_cohort

        if self.path is None:
            cohort = self._cropped(generate_cohort(as_shape(self.shape), self.classes, rng))
        else:
            cohort = self._cohort_in(self.path)
        write_back = functools.partial(write_cohort, cohort)
        names = {"gene": cohort.genes, "sample": cohort.samples, "view": cohort.views}
        axes = [Axis(name, np.array(labels)) for name, labels in names.items()]
        return Dataset(cohort.values, axes=axes, write_back=write_back, cohort=cohort, notes=cohort.notes)
