"""`data=omics`: a cohort from its files, or a generated one."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field

from trpca_cli.data.catalogue import cohort_tables
from trpca_cli.data.cohort.generator import generate_cohort
from trpca_cli.data.cohort.model import Cohort
from trpca_cli.data.cohort.selection import cropped, on_complete_samples, on_shared_genes
from trpca_cli.data.dataset import Axis, Count, Data, Dataset, Header, Name, ShapeKey, as_shape
from trpca_cli.data.opening import stamp
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.formats.regions import region_shape
from trpca_cli.roles import Role
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.joint.joint import Joint
from trpca_cli.solvers.registry import name_of

if TYPE_CHECKING:
    from trpca_cli.data.cohort.files import Reading

_TENSOR, _STACK = (Role.ITEM, Role.ITEM, Role.VARIABLE), (Role.VARIABLE, Role.ITEM, None)
#: Genes × views × samples. This order is its own inverse.
_AS_MATRIX = [0, 2, 1]
#: Beside the matrix solvers, these need not find the same gene in every view.
_TAKE_ANY_FEATURES = ("joint", "auto", "imported")


@functools.lru_cache(1)
def _read(path: Path, reading: "Reading", _stamp: object) -> Cohort:
    from trpca_cli.data.cohort.files import read_cohort

    return read_cohort(path, reading)


class Omics(Data):
    name = "omics"
    defaults_file = "data/omics"

    path: str | None
    sample: Name | None
    labels: Name | None
    label: Name | None
    survival: Annotated[tuple[Name, ...], Field(min_length=2, max_length=2)] | None
    samples_in: Literal["auto", "rows", "columns"]
    counts: tuple[Name, ...] | None
    clusters: Count | None
    gene_scores: str | None
    top_genes: Count
    shape: ShapeKey
    classes: Annotated[int, Field(ge=2)]
    effect: Annotated[float, Field(gt=0)] | None

    _solver: type[Solver] | None = None
    _is_turned: bool = False

    def suited_to(self, solver: Solver, restoring: bool) -> Self:
        suited = self.model_copy()
        suited._solver = type(solver)
        if isinstance(solver, Joint) and self.axes != sorted(self.axes):
            raise NotApplicableError("solver=joint needs the samples on the second axis, so leave out data.axes")
        # A matrix solver joins the first two axes, which must be the genes and the views.
        if solver.unfolds and self.axes == sorted(self.axes) and suited.header(restoring).shape[2] > 1:
            suited = suited.model_copy(update={"axes": _AS_MATRIX})
            suited._is_turned = True
        return suited

    def damage_axes(self, shape: tuple[int, ...], on_matrix: bool) -> list[int] | None:
        """Turns what the solver sees so that all solvers get the same damage. A matrix is features × samples."""
        if self._is_turned:
            return None if on_matrix else _AS_MATRIX
        return _AS_MATRIX if on_matrix and self.axes == sorted(self.axes) and shape[2] > 1 else None

    def _whole_cohort(self, path: str, restoring: bool) -> Cohort:
        from trpca_cli.data.cohort.files import Reading  # The readers of tables are slow to import.

        reading = Reading(self.labels, self.label, self.survival, self.samples_in, self.counts, restoring)
        places = [Path(path), *([Path(path).parent / self.labels, Path(self.labels)] if self.labels else [])]
        if self.sample:  # Its views lie in the cache, among other data.
            reading = replace(reading, views=tuple(view.path for view in cohort_tables(self.sample)[0]))
        return _read(Path(path), reading, tuple(map(stamp, places)))

    def _cohort_in(self, path: str, restoring: bool) -> Cohort:
        cohort = self._whole_cohort(path, restoring)
        if solver := self._solver:
            if cohort.is_stacked and not (solver.unfolds or name_of(solver) in _TAKE_ANY_FEATURES):
                cohort = on_shared_genes(cohort, name_of(solver))
            if not solver.handles_gaps:
                cohort = on_complete_samples(cohort, name_of(solver))
        return cropped(cohort, self.region)

    def header(self, restoring: bool) -> Header:
        if self.roles is not None:
            raise InputError("data.roles does not apply to a cohort, whose axes are always features, samples and views")
        if self.path is None:
            header = Header(region_shape(self.region(self.shape)), _TENSOR, "a generated cohort", is_random=True)
        else:
            cohort = self._cohort_in(self.path, restoring)
            roles = _STACK if cohort.is_stacked else _TENSOR
            header = Header(cohort.shape, roles, Path(self.path).name, files=cohort.files, is_users=True)
            is_reduced = cohort.shape != cropped(self._whole_cohort(self.path, restoring), self.region).shape
            header = replace(header, is_matrix=cohort.is_stacked, is_reduced=is_reduced)
        if (clusters := self.clusters or (0 if self.path else self.classes)) > header.shape[1]:
            raise InputError(f"data.clusters={clusters} exceeds the {header.shape[1]} samples")
        if self.gene_scores:
            from trpca_cli.data.cohort.gene_scores import read_gene_scores

            read_gene_scores(Path(self.gene_scores))
            header = replace(header, files=[*header.files, Path(self.gene_scores)])
        # Scaling and reordering make two more copies.
        return replace(header, entry_bytes=12)

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        from trpca_cli.data.cohort.writing import write_cohort

        if self.path is None:
            cohort = cropped(generate_cohort(as_shape(self.shape), self.classes, rng, self.effect), self.region)
        else:
            cohort = self._cohort_in(self.path, restoring)
        values, pairs = cohort.array(), list(zip(cohort.views, cohort.parts, strict=True))
        cohort = replace(cohort, views=[replace(view, values=values[part]) for view, part in pairs])  # Not held twice.
        names = {"gene": cohort.rows, "sample": cohort.samples, "view": [view.name for view in cohort.views]}
        if cohort.is_stacked:
            rows = [f"{view.name}: {feature}" for view in cohort.views for feature in view.features]
            names = {"feature": rows, "sample": cohort.samples}
        return Dataset(
            values,
            domain=_cells_in_files(cohort) if restoring else None,
            axes=[Axis(name, np.array(labels)) for name, labels in names.items()],
            write_back=functools.partial(write_cohort, cohort),
            cohort=cohort,
            notes=cohort.notes,
        )


def _cells_in_files(cohort: Cohort) -> np.ndarray | None:
    """A view that has no column for a sample has nowhere to write its fills."""
    domain = np.ones(cohort.shape, bool)
    for view, part in zip(cohort.views, cohort.parts, strict=True):
        if view.origin:
            domain[part] = view.origin.samples >= 0
    return None if domain.all() else domain
