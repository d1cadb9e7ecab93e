"""Turn `data.crop` and `data.max_shape` into a region."""

from collections.abc import Sequence

from trpca_cli.errors import InputError
from trpca_cli.formats.regions import Region

#: For one axis: "start:stop:step", [start, stop], a count from the start, or None for everything.
AxisCrop = int | str | list[int | None] | None


def region_of(shape: Sequence[int], crop: list[AxisCrop] | str | None, max_shape: list[int] | None) -> Region:
    parts: Sequence[AxisCrop] = crop.strip("[] ").split(",") if isinstance(crop, str) else crop or []
    if len(parts) > len(shape):
        raise InputError(f"data.crop={crop} has {len(parts)} parts, but the data have {len(shape)} axes")
    region = []
    for axis, length in enumerate(shape):
        kept = _indices(parts[axis] if axis < len(parts) else None, length)
        if not kept or kept.step < 0:
            raise InputError(f"data.crop selects nothing, or runs backwards, on axis {axis}, whose length is {length}")
        if max_shape and axis < len(max_shape) and (spare := len(kept) - max_shape[axis]) > 0:
            kept = kept[spare // 2 :][: max_shape[axis]]
        region.append(slice(kept[0], kept[-1] + 1, kept.step))
    return tuple(region)


def _indices(part: AxisCrop, length: int) -> range:
    # YAML reads an unquoted 10:20 as 620, so a count past the end is more likely a slip than a wish.
    if isinstance(part, int) and part > length:
        raise InputError(f'data.crop asks for {part} of {length} entries. In a YAML file, quote ranges: "10:20"')
    try:
        bounds = [int(bound) if bound.strip() else None for bound in part.split(":")] if isinstance(part, str) else part
        return range(length)[slice(*bounds) if isinstance(bounds, list) else slice(bounds)]
    except (ValueError, TypeError):
        raise InputError(f"data.crop: {part} is not a range. Write it as data.crop=[0:64,:,10:20]") from None
