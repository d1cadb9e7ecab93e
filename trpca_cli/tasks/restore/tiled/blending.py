"""Put one core together. Its own tile says which entries change, and every tile that changed them says to what."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.data.dataset import Dataset
from trpca_cli.flags import Flag
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.restore.tiled.storage import from_text
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.restore.tiled.tile import Summary


@dataclass(frozen=True)
class Core:
    dataset: Dataset
    summary: Summary
    observed: np.ndarray
    restored: np.ndarray
    flags: np.ndarray
    uncertainty: np.ndarray
    #: `restored`, with the expected value in place of each suspect.
    expected: np.ndarray
    changed: int

    @property
    def sparse(self) -> np.ndarray:
        return np.where(self.flags == Flag.REPLACED, self.observed - self.restored, 0)


def _are_taken(changes: np.ndarray) -> np.ndarray:
    """A trusted entry is listed only if it was denoised."""
    return changes["flag"] <= Flag.REPLACED


def blended(work: WorkDirectory, survey: Survey, number: int, dtype: np.dtype) -> Core:
    dataset = survey.dataset(work.scratch, work.tiling.core(number))
    assert dataset.domain is not None
    restored = dataset.values.astype(dtype)
    codes = survey.codes_in(work.scratch, work.tiling.core(number))
    observed = np.where(gaps_of(dataset) if codes is None else gaps_of(dataset) & ~codes, dtype.type(np.nan), restored)
    flags = (np.isnan(restored) & ~dataset.domain) * np.uint8(Flag.EMPTY)
    uncertainty = np.zeros_like(restored)
    with np.load(work.tile_path(number)) as members:
        own, summary = members[str(number)], from_text(Summary, members["summary"].item())
    flags.ravel()[own["entry"]] = own["flag"]
    suspects, own = own[own["flag"] == Flag.SUSPECT], own[_are_taken(own)]
    entries = np.ascontiguousarray(own["entry"])
    values, widths, total = own["value"].copy(), own["width"].copy(), own["weight"].astype(np.float32)
    for other in work.tiling.neighbours(number) if len(own) else ():
        if other == number:
            continue
        with np.load(work.tile_path(other)) as members:
            changes = members[str(number)]
        at = np.searchsorted(entries, changes["entry"]).clip(max=len(own) - 1)
        is_shared = (entries[at] == changes["entry"]) & (own["flag"][at] == changes["flag"])
        at, changes = at[is_shared], changes[is_shared]
        total[at] += changes["weight"]
        for means, name in (values, "value"), (widths, "width"):
            means[at] += changes["weight"] / total[at] * (changes[name] - means[at])
    restored.ravel()[entries], uncertainty.ravel()[entries] = values, widths
    restored[flags == Flag.EMPTY] = np.nan
    expected = restored.copy() if len(suspects) else restored
    expected.ravel()[suspects["entry"]] = suspects["value"]
    return Core(dataset, summary, observed, restored, flags, uncertainty, expected, len(own))
