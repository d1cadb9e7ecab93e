"""What `data.mask` names as gaps, and whether it seems to name the opposite."""

from typing import Literal

import numpy as np

from trpca_cli.errors import InputError

Marks = Literal["auto", "observed", "gaps"]

_SAMPLE = 1 << 20
#: Damage that was painted over, or saved as zeros, is one value nearly throughout, even after lossy compression.
_PAINTED = 0.8


def named_gaps(flags: np.ndarray, marks: Marks, path: str) -> np.ndarray:
    """True in the gaps, in the shape of `flags`."""
    if np.any((flags != 0) & (flags != flags.max())):
        raise InputError(f"data.mask: {path} must hold 0 in the gaps and one other value elsewhere")
    return (flags != 0) if marks == "gaps" else (flags == 0)


def refuse_if_inverted(gaps: np.ndarray, values: np.ndarray, path: str) -> None:
    if reason := _why_inverted(gaps, values):
        raise InputError(
            f"data.mask: {path} looks inverted: {reason}. If white, or non-zero, marks the gaps, add "
            "data.mask_marks=gaps; if it marks what was observed, add data.mask_marks=observed"
        )


def is_blank(values: np.ndarray) -> bool:
    """Whether these entries are placeholders, and not measurements."""
    sample = values[:: len(values) // _SAMPLE + 1]
    known = sample[sample == sample]
    commonest = np.unique(known, return_counts=True)[1].max(initial=0)
    return bool(commonest + len(sample) - len(known) >= _PAINTED * len(sample))


def _why_inverted(gaps: np.ndarray, values: np.ndarray) -> str:
    share = 1 - np.count_nonzero(gaps) / gaps.size
    if not 0 < share < 0.5:
        return ""
    hidden = np.broadcast_to(gaps, values.shape)
    if is_blank(values[hidden]):
        return ""
    if is_blank(values[~hidden]):
        return f"it keeps only {share:.1%} of the entries, and nearly all of those have one value"
    # Samples reach nearly every row or column, be they scattered or a cross. A few blotches do not.
    others = tuple(range(2, gaps.ndim))
    kept = ~np.asarray(gaps.all(axis=others))
    if share < 0.25 and min(kept.shape) > 1 and max(kept.any(axis=0).mean(), kept.any(axis=1).mean()) < 0.8:
        return f"it keeps only a few patches, {share:.1%} of the entries, and hides data that look sound"
    return ""
