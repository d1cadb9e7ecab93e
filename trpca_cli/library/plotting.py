"""The picture of a restore in Python, which is the command's: its series, or its most changed slices."""

import numpy as np
from matplotlib.figure import Figure

from trpca_cli.data.dataset import Axis, Header, all_axes
from trpca_cli.formats.meaning import unit_symbol
from trpca_cli.library.labelled import Labelled
from trpca_cli.reporting.pictures import restore_figure
from trpca_cli.restoration.pipeline import Restoration
from trpca_cli.roles import Roles
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.figures import series_figure
from trpca_cli.tasks.restore.previews import series_of
from trpca_cli.tasks.slice_previews import slices_of
from trpca_cli.tasks.workbench import Fit


def plot_restoration(observed: np.ndarray, restoration: Restoration, roles: Roles, given: Labelled) -> Figure:
    meaning, result = given.meaning, restoration.result
    header = Header(observed.shape, roles, "", quantity=meaning.name, unit=unit_symbol(meaning.unit))
    axes = [Axis.of(name, np.asarray(labels), None, meaning) for name, labels in given.labels.items()]
    outcome = Outcome(Fit(result, observed, result), observed, restoration.values, result.sparse, None)
    outcome.flags, outcome.uncertainty = restoration.flags, restoration.half_widths
    if series := series_of(outcome, header, all_axes(axes, header.shape)):
        return series_figure(series)
    return restore_figure(slices_of(outcome, header, None, axes))
