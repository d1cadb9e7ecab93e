"""Choose one series among a folder's images, and arrange its frames as slices × volumes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from trpca_cli.formats.arrays.dicom.images import Frame, Image
from trpca_cli.formats.file_request import Request, listing, size_text

#: In millimetres. Positions are decimal text, which scanners round.
_SAME_PLACE = 0.01
#: As a share of the distance between slices.
_EVEN_SPACING = 0.1


def _same_plane(one: Frame, other: Frame) -> bool:
    if one.steps is None or other.steps is None:
        return one.steps is other.steps
    return bool(np.abs(one.steps - other.steps).max() < _SAME_PLACE * np.abs(one.steps).max())


def pick_series(images: Sequence[Image], request: Request) -> list[Image]:
    """A scout view, or anything else in a series that is of another size or plane, is a choice of its own."""
    groups: dict[object, list[list[Image]]] = defaultdict(list)
    for image in images:
        stacks = groups[image.series_uid, image.size, image.frames[0].encoding.stored]
        stack = next((each for each in stacks if _same_plane(each[0].frames[0], image.frames[0])), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(image)
    choices, seen = {}, Counter[str]()
    for stack in sorted((each for group in groups.values() for each in group), key=lambda s: int(s[0].series_number)):
        seen[number := stack[0].series_number] += 1
        choices[number if seen[number] == 1 else f"{number}-{seen[number]}"] = stack
    wanted = request.wanted_variable()
    matches = [
        stack
        for name, stack in choices.items()
        if wanted in (None, name) or (wanted not in choices and wanted in (stack[0].series_uid, stack[0].description))
    ]
    if len(matches) == 1:
        return matches[0]
    described = listing(
        f"{name} ({stack[0].modality} {size_text((*stack[0].size[:2], sum(len(each.frames) for each in stack)))})"
        for name, stack in choices.items()
    )
    cause = "it holds several series" if wanted is None else "data.variable does not name one of its series"
    raise request.error(f"{cause}. Pick one by its number with data.variable: {described}")


def _normal(frame: Frame) -> np.ndarray:
    assert frame.steps is not None
    normal = np.cross(frame.steps[1], frame.steps[0])
    return normal / np.linalg.norm(normal)


def is_located(frames: Sequence[Frame]) -> bool:
    return all(each.position is not None and each.steps is not None and _same_plane(each, frames[0]) for each in frames)


def arrange(images: Sequence[Image], request: Request) -> list[list[Frame]]:
    """For each position along the slices' normal, its frames in order of their rank. Without positions there is one."""
    # Copying a folder twice into one place leaves duplicates.
    distinct = {
        (image.uid or image.path, image.frames[0].rank, str(image.frames[0].position)): image for image in images
    }
    frames = [frame for image in distinct.values() for frame in image.frames]
    frames.sort(key=lambda frame: frame.rank)
    if not is_located(frames):
        return [frames]
    depths = np.array([frame.position for frame in frames]) @ _normal(frames[0])
    order = np.argsort(depths)
    stacks = np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE) + 1)
    if len(counts := sorted({len(stack) for stack in stacks})) > 1:
        raise request.error(f"the series is incomplete: some slices have {counts[-1]} images, and others {counts[0]}")
    return [[frames[index] for index in np.sort(stack)] for stack in stacks]


def affine_of(slices: Sequence[Frame]) -> np.ndarray | None:
    """From row, column and slice to RAS millimetres, as in NIfTI; None unless the slices are evenly spaced."""
    first = slices[0]
    if not is_located(slices) or first.steps is None:
        return None
    positions = np.array([frame.position for frame in slices])
    step = (positions[-1] - positions[0]) / (len(slices) - 1) if len(slices) > 1 else _normal(first) * first.thickness
    even = positions[0] + np.outer(range(len(slices)), step)
    if np.abs(even - positions).max() > _EVEN_SPACING * np.linalg.norm(step):
        return None
    return np.diag([-1, -1, 1, 1]) @ np.vstack([np.column_stack([*first.steps, step, positions[0]]), [0, 0, 0, 1]])
