"""`data=file`: an array from a file, with its mask, its domain and its reference."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from trpca_cli.data.colours import to_grey
from trpca_cli.data.companions import covered_axes, read_domain, read_flags, read_like
from trpca_cli.data.dataset import Axis, Count, Data, Dataset, Header, Look, Name, float_type, shape_text, with_depth
from trpca_cli.data.index_mask import as_flags
from trpca_cli.data.masks import Marks, named_gaps, refuse_if_inverted
from trpca_cli.data.opening import opened
from trpca_cli.data.pixel_matrix import as_pictures
from trpca_cli.data.samples import SAMPLES
from trpca_cli.data.skipped_steps import spacing_of
from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, Region, Source
from trpca_cli.formats.meaning import unit_symbol
from trpca_cli.formats.regions import Deferred, Values, region_shape, whole, within
from trpca_cli.notes import Detail
from trpca_cli.restoration.spacing import Spacing
from trpca_cli.restoration.suspects import told_apart
from trpca_cli.roles import Role, Roles, axes_with

_LOOKS: dict[str, Look] = {"image": "picture", "scan": "scan", "survey": "survey"}


@dataclass(frozen=True)
class Part:
    """A piece of the data and of their companions, as in `Dataset`, before any check."""

    place: Region
    values: np.ndarray
    #: Whether `data.fill` matches an entry.
    has_fill: bool
    masked: np.ndarray | None
    domain: np.ndarray | None
    truth: np.ndarray | None

    @property
    def observations(self) -> np.ndarray:
        return self.values if self.masked is None else self.values[~np.broadcast_to(self.masked, self.values.shape)]


class File(Data):
    name = "file"
    defaults_file = "data/file"
    #: None lets the file's type decide.
    look: ClassVar[Look | None] = None

    path: str | None
    sample: Name | None
    variable: Name | None
    volume: Annotated[int, Field(ge=0)] | None
    mask: str | None
    mask_variable: Name | None
    mask_marks: Marks
    fill: Annotated[float, Field(allow_inf_nan=True)] | None
    domain: str | None
    domain_variable: Name | None
    truth: str | None
    truth_variable: Name | None
    colour: Literal["auto", "grey", "channels", "joint"]
    index: list[Name] | Name | None
    values: Name | None
    period: Count | Literal["auto"] | None
    line_bytes: Annotated[list[Count], Field(min_length=2, max_length=2)] | None

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        """What this choice of `data` takes the axes of such an array for."""
        return (None,) * len(shape)

    def _hints(self) -> Hints:
        index = (self.index,) if isinstance(self.index, str) else None if self.index is None else tuple(self.index)
        return Hints(index, self.values, tuple(self.line_bytes) if self.line_bytes else None, self.fill)

    def source(self) -> Source:
        if self.path is None and self.name not in SAMPLES:
            raise InputError(f"data={self.name} needs data.path")
        source = opened(self.path or SAMPLES[self.name].path, "data.path", self.variable, self.volume, self._hints())
        return as_pictures(source, self.sample)

    def file_roles(self) -> Roles:
        source = self.source()
        # Pages and cells may hold anything, so there the choice of `data` knows better than the file.
        is_guess = source.kind in ("video", "table")
        pairs = zip(source.roles, self.usual_roles(source.shape), strict=True)
        roles = [usual or own if is_guess and own is not Role.COLOUR else own or usual for own, usual in pairs]
        return self.roles_for(source.shape, tuple(roles))

    def companion(self, path: str, key: str, variable: str | None = None) -> Source:
        """A reference is read as the data are."""
        hints = self._hints() if key == "data.truth" and path.endswith(self.source().path.suffix) else None
        try:
            return self.source().aligned(opened(path, key, variable, self.volume, hints))
        except InputError as error:
            raise InputError(str(error).replace("data.variable", f"{key}_variable")) from None

    def _suspects(self) -> Source | None:
        if not self.mask or not self.mask.lower().endswith((".csv", ".tsv", ".txt", ".xlsx")):
            return None
        from trpca_cli.data.suspects_mask import suspects_mask  # pandas is not needed for other masks.

        return suspects_mask(Path(self.mask).expanduser(), self.source())

    def _mask(self) -> Source | None:
        if listed := self._suspects():
            if self.mask_marks != "auto":
                raise InputError("data.mask_marks does not apply to a list of suspects, whose rows are the gaps")
            return listed
        mask = self.companion(self.mask, "data.mask", self.mask_variable) if self.mask else None
        return mask and as_flags(mask, self.source())

    def _domain(self) -> Source | None:
        is_file = self.domain and self.domain != "all"
        return self.companion(self.domain, "data.domain", self.domain_variable) if self.domain and is_file else None

    @property
    def has_domain(self) -> bool:
        """Whether each `Part` has one: from `data.domain`, or from the file's own marks."""
        return self.domain not in (None, "all") or self.source().has_domain

    def truth_source(self) -> Source | None:
        return self.companion(self.truth, "data.truth", self.truth_variable) if self.truth else None

    def greyed_axis(self, restoring: bool) -> int | None:
        """The axis of colours that frames lose. A single picture keeps its colours, which are its third axis."""
        roles = self.file_roles()
        if Role.COLOUR not in roles or len(roles) < 4:
            return None
        if restoring and self.colour == "grey":
            raise InputError("data.colour=grey would lose the colour that mode=restore keeps; leave it out")
        return roles.index(Role.COLOUR) if self.colour in ("auto", "grey") and not restoring else None

    def solves_colours_apart(self, fits_whole: bool) -> bool:
        return self.colour == "channels" or (self.colour == "auto" and not fits_whole)

    def header(self, restoring: bool) -> Header:
        source, roles, greyed = self.source(), self.file_roles(), self.greyed_axis(restoring)
        region = self.region(source.shape)
        others = [other for other in (self._mask(), self._domain(), self.truth_source()) if other]
        for other in others:
            covered_axes(other, source, roles)
        if truth := self.truth_source():
            solved = {axis for axis, length in enumerate(source.shape) if length > 1} - {greyed}
            if solved.difference(covered_axes(truth, source, roles)):
                shapes = shape_text(truth.shape), shape_text(source.shape)
                raise truth.request.error("it has shape {}, but the data are solved as {}".format(*shapes))
        if restoring:
            source.check_writable(region[: len(source.shape)])
        kept = [axis for axis in range(len(roles)) if axis != greyed]
        shape = tuple(region_shape(region)[axis] for axis in kept)
        look = self.look or _LOOKS.get(source.kind, "slices")
        if (look == "picture" and shape[2:] != (3,)) or (look == "survey" and shape[2] == 1):
            look = "slices"
        # A folder of frames often has a name such as "input", which says nothing without its parent's.
        depth = 2 if source.path.is_dir() else 1
        description = "/".join(source.path.parts[-depth:]) if self.path else SAMPLES[self.name].description
        description = self.sample or description
        channels = 1 if greyed is None else source.shape[greyed]
        entry_bytes = channels * sum(each.entry_bytes for each in (source, *others))
        if (gaps := source.gaps_by_row()) is not None:
            # Such a file is held whole, whatever the crop. A mask, which is not read yet, may hide any share.
            entry_bytes = -(-entry_bytes * math.prod(source.shape) // math.prod(shape))
            gaps = np.maximum(gaps[region[0]], bool(self.mask))
        return Header(
            shape,
            tuple(roles[axis] for axis in kept),
            description + (", made grey" if channels > 1 else ""),
            look,
            entry_bytes=entry_bytes,
            gaps_by_row=gaps,
            files=[file for each in (source, *others) for file in each.files()],
            is_users=self.path is not None and self.sample is None,
            is_matrix=len(source.shape) == 2 or (source.shape[2:] == (1,) and source.kind in ("image", "video")),
            part=self._part(region, source),
            piece_bytes=None if source.kind == "table" else sum(each.working_bytes() for each in (source, *others)),
            quantity=source.meaning.name,
            unit=unit_symbol(source.meaning.unit),
        )

    def _part(self, region: Region, source: Source) -> str:
        ranges = [f"{part.start}:{part.stop}" + f":{part.step}" * (part.step > 1) for part in region]
        is_cropped = region_shape(region) != with_depth(source.shape)
        parts = [f"volume {self.volume}"] * (self.volume is not None)
        return " and ".join(parts + [f"the crop [{','.join(ranges[: len(source.shape)])}]"] * is_cropped)

    def notes(self, restoring: bool) -> list[str]:
        source = self.source()
        if not restoring:
            return list(source.notes)
        notes = source.notes + source.check_writable(self._own_region(source))
        if spacing := self.spacing():
            name = source.dims[spacing.axis]
            notes.append(
                Detail(f"{name} skips steps ({spacing.skipped:,}). They are gaps for the fit, and are not saved.")
            )
        return notes

    def spacing(self) -> Spacing | None:
        """The time steps that the crop skips."""
        region = self._own_region(source := self.source())
        for axis in axes_with(self.file_roles()[: len(region)], Role.TIME):
            if (times := source.times_along(axis)) is not None and (spacing := spacing_of(axis, times[region[axis]])):
                return spacing
        return None

    def _own_region(self, source: Source) -> Region:
        return self.region(source.shape)[: len(source.shape)]

    def unwritten(self) -> np.ndarray | None:
        """True for the entries, of the header's shape, that the restored file has no place for."""
        absent = (source := self.source()).unwritten(self._own_region(source))
        return None if absent is None else np.atleast_3d(absent)

    def labelled_axes(self) -> list[Axis]:
        region = self._own_region(source := self.source())
        coords = source.coords  # Not through `source.array`: xarray and Dask take a tenth of a small restore to import.
        positions, meaning = source.positions, source.meaning
        labels = [
            told_apart(np.asarray(coords[dim])) if dim in coords else np.arange(n)
            for dim, n in zip(source.dims, source.shape, strict=True)
        ]
        return [
            Axis.of(dim, own, positions.get(dim), meaning)[part]
            for dim, own, part in zip(source.dims, labels, region, strict=True)
        ]

    def parts(self, in_pieces: bool) -> Iterator[Part]:
        """The crop, whole or in the pieces that suit its file."""
        source, roles = self.source(), self.file_roles()
        mask, domain, truth = self._mask(), self._domain(), self.truth_source()
        crop = self.region(source.shape)

        def part_at(place: Region) -> Part:
            region = within(crop, place)
            values = np.atleast_3d(source.view(region[: len(source.shape)]))
            if has_fill := source.fill is not None and bool((filled := values == source.fill).any()):
                values = np.where(filled, float_type(values).type(np.nan), values)
            inside = read_domain(domain, source, roles, region) if domain else None
            if source.has_domain:
                own = np.atleast_3d(source.domain(region[: len(source.shape)]))
                inside = own if inside is None else own & inside
            return Part(
                place,
                values,
                has_fill,
                named_gaps(read_flags(mask, source, roles, region), self.mask_marks, str(mask.path)) if mask else None,
                inside,
                read_like(truth, source, region) if truth else None,
            )

        with ExitStack() as stack:
            for each in filter(None, (source, mask, domain, truth)):
                stack.enter_context(each.kept_open())
            yield from map(part_at, source.pieces(region_shape(crop)) if in_pieces else [whole(region_shape(crop))])

    def check_mask(self, masked: np.ndarray, values: np.ndarray) -> None:
        if self.mask_marks == "auto" and (mask := self._mask()):
            refuse_if_inverted(masked, values, str(mask.path))

    def check_values(self, extremes: tuple[float, float], of_truth: bool = False) -> None:
        """`extremes` are NaN if there is no value."""
        source, (lowest, highest) = (of_truth and self.truth_source()) or self.source(), extremes
        if np.isnan(lowest):
            raise source.request.error("every entry is missing, so there is nothing to recover from")
        if np.isinf(extremes).any():
            fill = lowest if np.isinf(lowest) else highest
            raise source.request.error(f"it holds infinite values. If they mark gaps, say so with data.fill={fill}")

    def fill_notes(self, has_fill: bool, extremes: tuple[float, float]) -> list[str]:
        if self.fill is None or np.isnan(self.fill) or has_fill:
            return []
        return [f"data.fill={self.fill:.10g} matches no entry; the values run from {extremes[0]} to {extremes[1]}."]

    def clip(self, restored: np.ndarray, original: np.ndarray, place: Region | None = None) -> np.ndarray:
        """Give each restored value that the file cannot hold, in place, the nearest one that it can.

        Parameters
        ----------
        restored, original
            The result and the input's values, in the input's order of axes.
        place
            The part of the header's shape that they cover; by default all of it.

        Returns
        -------
        numpy.ndarray
            True where an entry was clipped.
        """
        source, is_clipped = self.source(), np.zeros(restored.shape, bool)
        region = within(self.region(source.shape), place or whole(restored.shape))
        with source.kept_open():
            for piece in source.pieces(restored.shape):
                values, own = restored[piece], within(region, piece)[: len(source.shape)]
                held = source.storable(values.reshape(region_shape(own)), own).reshape(values.shape)
                if np.may_share_memory(held, values):
                    continue
                is_clipped[piece] = (held != values) & ~np.isnan(values) & (values != original[piece])
                np.copyto(values, held, where=is_clipped[piece])
        return is_clipped

    def write(self, restored: Values, folder: Path, notes: list[str] | None = None) -> Path:
        """Save values of the header's shape in the input's own format, and add to `notes` what that changed."""
        region = self._own_region(source := self.source())

        def marked(part: Region) -> np.ndarray:
            values = restored[part].reshape(region_shape(part))
            if (fill := source.fill) is not None and (
                empty := np.isnan(values)
            ).any():  # They keep the file's own mark.
                return np.where(empty & (source.read(within(region, part)) == fill), fill, values)
            return values

        target = source.write(Deferred(region_shape(region), restored.dtype, marked), region, folder)
        if notes is not None:
            notes += source.writing_notes
        return target

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        (part,), axes, greyed = self.parts(in_pieces=False), self.labelled_axes(), self.greyed_axis(restoring)
        values, masked, domain, truth = part.values, part.masked, part.domain, part.truth
        if self.domain == "all" and domain is None:
            domain = np.ones((1,) * values.ndim, bool)
        if masked is not None:
            self.check_mask(masked, values)
        extremes = extremes_of(part.observations)
        self.check_values(extremes)
        if truth is not None:
            self.check_values(extremes_of(truth), of_truth=True)
        notes = self.notes(restoring) + self.fill_notes(part.has_fill, extremes)
        if greyed is not None:
            values, axes = to_grey(values, greyed), axes[:greyed] + axes[greyed + 1 :]
            masked = None if masked is None else np.asarray(masked.any(axis=greyed))
            domain = None if domain is None else np.asarray(domain.any(axis=greyed))
        if truth is not None and truth.ndim > values.ndim:
            truth = to_grey(truth, -1 if greyed is None else greyed)
        spacing = self.spacing() if restoring else None
        return Dataset(values, truth, masked, domain, axes, self.write, spacing=spacing, notes=notes)


def clipping_notes(count: int) -> list[str]:
    """What to tell the user of this many entries that `File.clip` changed."""
    if not count:
        return []
    return [
        f"Restored values that the file's type, valid range or palette cannot hold: {count:,}. They are clipped to the "
        "nearest that it can, in the saved arrays too, and flags.npy has 5 there."
    ]


def extremes_of(values: np.ndarray) -> tuple[Any, Any]:
    """In the values' own type; NaN if all are missing."""
    lowest, highest = (extreme.reduce(values, axis=None) if values.size else np.nan for extreme in (np.fmin, np.fmax))
    return lowest, highest
