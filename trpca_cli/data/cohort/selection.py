"""Parts of a cohort: the genes that all its views share, and crops."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trpca_cli.data.cohort.model import Cohort, Survival, View
from trpca_cli.data.cohort.names import match
from trpca_cli.errors import NotApplicableError
from trpca_cli.formats.file_request import listing
from trpca_cli.formats.regions import Region
from trpca_cli.notes import counted

#: Views that share less of the smallest one's features describe different things, and overlap by chance.
_LEAST_SHARED = 0.25


def aligned(cohort: Cohort) -> Cohort:
    """Views that all have the same features, in whatever order and spelling, get them as the first has them."""
    if len({len(view.features) for view in cohort.views}) > 1:
        return cohort
    positions = _shared_positions(cohort.views)
    return _on(cohort, positions) if positions.shape[1] == len(cohort.views[0].features) else cohort


def on_shared_genes(cohort: Cohort, solver: str) -> Cohort:
    positions = _shared_positions(cohort.views)
    if (shared := positions.shape[1]) < max(2, _LEAST_SHARED * min(len(view.features) for view in cohort.views)):
        found = "; ".join(f"{view.name} has {len(view.features)}, such as {view.features[0]}" for view in cohort.views)
        amount = f"too few genes ({shared})" if shared else "no genes"
        raise NotApplicableError(
            f"solver={solver} needs a genes × samples × views tensor, but the views share {amount}: {found}. "
            "solver=joint takes views with different features"
        )
    notes = [
        f"Dropped {len(dropped)} of {len(view.features)} genes of {view.name}, which another view lacks: "
        f"{listing(sorted(dropped), 5)}."
        for view, kept in zip(cohort.views, positions, strict=True)
        if (dropped := set(view.features) - {view.features[position] for position in kept})
    ]
    return replace(_on(cohort, positions), notes=cohort.notes + notes)


def on_complete_samples(cohort: Cohort, solver: str) -> Cohort:
    """For a solver that takes no gaps."""
    has_all = np.all([~np.isnan(view.values).all(axis=0) for view in cohort.views], axis=0)
    if has_all.all() or has_all.sum() < 2:
        return cohort
    dropped = sorted(np.array(cohort.samples)[~has_all])
    note = f"solver={solver} takes no gaps, so it leaves out {counted(len(dropped), 'sample')} without every view: "
    return replace(_among(cohort, np.flatnonzero(has_all)), notes=[*cohort.notes, f"{note}{listing(dropped, 5)}."])


def cropped(cohort: Cohort, region_of: Callable[[Sequence[int]], Region]) -> Cohort:
    """The first part of a crop applies to the features of each view."""
    regions = [region_of((*view.values.shape, len(cohort.views))) for view in cohort.views]
    views = [with_features(view, region[0]) for view, region in zip(cohort.views, regions, strict=True)]
    return _among(replace(cohort, views=views[regions[0][2]]), regions[0][1])


def with_features(view: View, kept: slice | np.ndarray) -> View:
    origin = view.origin and replace(view.origin, features=view.origin.features[kept])
    return replace(
        view, features=np.array(view.features, object)[kept].tolist(), values=view.values[kept], origin=origin
    )


def _among(cohort: Cohort, kept: slice | np.ndarray) -> Cohort:
    return replace(
        cohort,
        views=[
            replace(
                view,
                values=view.values[:, kept],
                origin=view.origin and replace(view.origin, samples=view.origin.samples[kept]),
            )
            for view in cohort.views
        ],
        samples=np.array(cohort.samples, object)[kept].tolist(),
        labels=cohort.labels and np.array(cohort.labels, object)[kept].tolist(),
        survival=cohort.survival and Survival(cohort.survival.time[kept], cohort.survival.event[kept]),
    )


def _shared_positions(views: list[View]) -> np.ndarray:
    """Views × the features that all of them have."""
    matches = zip(*(match(views[0].features, view.features) for view in views), strict=True)
    return np.array([found for found in matches if None not in found], np.intp).reshape(-1, len(views)).T


def _on(cohort: Cohort, positions: np.ndarray) -> Cohort:
    views = [
        view if np.array_equal(kept, range(len(view.features))) else with_features(view, kept)
        for view, kept in zip(cohort.views, positions, strict=True)
    ]
    return replace(cohort, views=[replace(view, features=views[0].features) for view in views])
