"""The factors of a solver's low-rank estimate, by name. They are worked out on first use, and so cost a fit no time."""

import copy
import functools
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from trpca_cli.algebra.lapack import adjoint, squared_norm, svd
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.products import spectrum_of, tensor_of
from trpca_cli.algebra.transforms import DFT, Transform
from trpca_cli.algebra.truncation import Triplets
from trpca_cli.solvers.units import Units


class Factors(Mapping[str, np.ndarray]):
    """Arrays by name, which `full` multiplies out.

    A solver gives them in the problem's scaled units. Users get them in the input's, with `centre` and `scale` beside
    them if each variable was standardised.
    """

    #: The arrays that are multiplied when the data are.
    scaled: tuple[str, ...]

    def __init__(self, **arrays: np.ndarray) -> None:
        self._given = arrays
        self._shape: tuple[int, ...] = ()
        self._scale = 1.0
        self._units: dict[str, np.ndarray] = {}

    @abstractmethod
    def product(self) -> np.ndarray:
        """The arrays multiplied out, in any shape that has the tensor's entries in C order."""

    def full(self) -> np.ndarray:
        """Multiply the factors out.

        Returns
        -------
        ndarray
            The low-rank estimate, in the input's shape and units.
        """
        tensor = self.product().reshape(self._shape)
        return tensor * self["scale"] + self["centre"] if self._units else tensor

    def in_units(self, scale: float, units: Units | None, shape: tuple[int, ...]) -> Self:
        other = self.reshaped(shape)
        other._scale, other._units = scale, {"centre": units.centre, "scale": units.scale} if units else {}
        return other

    def reshaped(self, shape: tuple[int, ...]) -> Self:
        """With or without a last axis of length 1."""
        other = copy.copy(self)
        other._shape = shape
        other._units = {name: each.reshape(each.shape[: len(shape)]) for name, each in self._units.items()}
        return other

    def _names(self) -> list[str]:
        return list(self._given)

    def _array(self, name: str) -> np.ndarray:
        return self._given[name]

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._units:
            return self._units[name]
        array = self._array(name)
        if name not in self.scaled:
            return array
        # Extreme units overflow single precision.
        return np.multiply(array, self._scale, dtype=None if 1e-25 < self._scale < 1e25 else np.float64)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._names(), *self._units])

    def __len__(self) -> int:
        return len(self._names()) + len(self._units)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self)})"

    def numbered(self, stem: str) -> dict[int, np.ndarray]:
        """The arrays `stem_0`, `stem_1`, …, by their axis."""
        return {int(name.rpartition("_")[2]): self[name] for name in self if name.startswith(f"{stem}_")}


def by_axis(stem: str, arrays: Sequence[np.ndarray] | Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
    pairs = arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays)
    return {f"{stem}_{axis}": array for axis, array in pairs}


class SliceWise(Factors):
    """Tensors that multiply under a transform, and are given by their spectra. Those of a matrix are matrices."""

    def __init__(self, transform: Transform, **arrays: np.ndarray) -> None:
        super().__init__(**arrays, **by_axis("M", transform.own_matrices()))
        self._transform = transform

    def _tensor(self, spectrum: np.ndarray) -> np.ndarray:
        tensor = tensor_of(spectrum, self._transform)
        return tensor[..., 0] if self._transform.lengths == (1,) else tensor

    def _spectrum(self, name: str) -> np.ndarray:
        return spectrum_of(np.atleast_3d(self[name]), self._transform)[0]


class TProduct(SliceWise):
    """A ∗ Bᴴ."""

    scaled = ("A",)

    def __init__(self, left: np.ndarray, right: np.ndarray, transform: Transform | None = None) -> None:
        super().__init__(transform or DFT(1), A=left, B=right)

    def _array(self, name: str) -> np.ndarray:
        return self._tensor(self._given[name]) if name in ("A", "B") else self._given[name]

    def product(self) -> np.ndarray:
        return self._tensor(self._spectrum("A") @ adjoint(self._spectrum("B")))


class TSVD(SliceWise):
    """U ∗ S ∗ Vᴴ, with as many columns as the tubal rank."""

    scaled = ("S",)

    def __init__(self, source: np.ndarray | Triplets, transform: Transform | None = None) -> None:
        """`source` is the estimate's spectrum, which must not change afterwards, or its slices' U, σ and Vᴴ."""
        super().__init__(transform or DFT(1))
        self._source = source

    def _names(self) -> list[str]:
        return ["U", "S", "V", *self._given]

    def _array(self, name: str) -> np.ndarray:
        if name not in ("U", "S", "V"):
            return self._given[name]
        if isinstance(self._source, np.ndarray):
            self._source = _compact_triplets(self._source, self._transform)
        left, values, right = self._source
        if name != "S":
            return self._tensor(left if name == "U" else adjoint(right))
        tubes = self._tensor(values[..., None].astype(left.dtype))[:, 0]
        middle, diagonal = np.zeros((len(tubes), *tubes.shape), tubes.dtype), np.arange(len(tubes))
        middle[diagonal, diagonal] = tubes
        return middle

    def product(self) -> np.ndarray:
        return self._tensor(self._spectrum("U") @ self._spectrum("S") @ adjoint(self._spectrum("V")))


def _compact_triplets(spectrum: np.ndarray, transform: Transform) -> Triplets:
    """Without the singular values that rounding alone could have made."""
    (count, rows, columns), side = spectrum.shape, min(spectrum.shape[1:])
    left, right = np.empty((count, rows, side), spectrum.dtype), np.empty((count, side, columns), spectrum.dtype)
    values = np.empty((count, side), spectrum.real.dtype)

    def decompose(index: int) -> None:
        is_real = transform.multiplicity[index] == 1
        left[index], values[index], right[index] = svd(spectrum[index].real if is_real else spectrum[index])

    parallel_map(decompose, range(count))
    rounding = 4 * np.finfo(values.dtype).eps * max(map(squared_norm, spectrum)) ** 0.5
    rank = max(1, int((values > rounding).sum(axis=1).max()))
    return np.ascontiguousarray(left[..., :rank]), values[:, :rank], np.ascontiguousarray(right[:, :rank])


class CP(Factors):
    """As tensorly's `CPTensor`: `weights`, and a matrix `factor_k` with unit columns for each axis."""

    scaled = ("weights",)

    def __init__(self, factors: Sequence[np.ndarray], weight: float = 1.0) -> None:
        norms = np.array([np.linalg.norm(factor, axis=0) for factor in factors])
        units = [factor / np.where(norm > 0, norm, 1) for factor, norm in zip(factors, norms, strict=True)]
        super().__init__(weights=weight * norms.prod(axis=0), **by_axis("factor", units))

    def product(self) -> np.ndarray:
        *leading, last = self.numbered("factor").values()
        rows = functools.reduce(lambda done, factor: done[..., None, :] * factor, leading[1:], leading[0])
        return rows @ (last * self["weights"]).T


class Tucker(Factors):
    """As tensorly's `TuckerTensor`: `core`, times `factor_k` along each axis k that has one."""

    scaled = ("core",)

    def __init__(self, core: np.ndarray, factors: Mapping[int, np.ndarray]) -> None:
        super().__init__(core=core, **by_axis("factor", factors))

    def product(self) -> np.ndarray:
        tensor = self["core"]
        for axis, factor in self.numbered("factor").items():
            tensor = np.moveaxis(np.tensordot(factor, tensor, (1, axis)), 0, axis)
        return tensor


class Ring(Factors):
    """As tensorly's `TRTensor`: `core_k` is rₖ × nₖ × rₖ₊₁, and an entry is the trace of a product of their slices."""

    scaled = ("core_0",)

    def __init__(self, cores: Sequence[np.ndarray]) -> None:
        super().__init__(**by_axis("core", cores))

    def product(self) -> np.ndarray:
        first, *others = self.numbered("core").values()
        chain = functools.reduce(functools.partial(np.tensordot, axes=1), others)
        return np.tensordot(first, chain, ((0, 2), (-1, 0)))


class Network(Factors):
    """A fully connected network: axis k of `core_k` is the tensor's, and its axis j is shared with `core_j`."""

    scaled = ("core_0",)

    def __init__(self, cores: Sequence[np.ndarray]) -> None:
        super().__init__(**by_axis("core", cores))

    def product(self) -> np.ndarray:
        cores = self.numbered("core")
        return contracted(cores, [(axis, axis) for axis in cores])


def contracted(cores: Mapping[int, np.ndarray], kept: Sequence[tuple[int, int]]) -> np.ndarray:
    """Some cores of a network, summed over all but the `kept` indices. (j, k) joins two cores; (k, k) is an axis."""
    order = next(iter(cores.values())).ndim

    def index(j: int, k: int) -> int:
        return min(j, k) * order + max(j, k)

    operands: list[Any] = []
    for axis, core in cores.items():
        operands += [core, [index(axis, other) for other in range(order)]]
    return np.einsum(*operands, [index(*pair) for pair in kept], optimize=("greedy", np.iinfo(np.intp).max))


class Unfoldings(Factors):
    """The sum over axes k of `A_k @ B_k`, each folded as by tensorly's `fold`."""

    def __init__(self, pairs: Mapping[int, tuple[np.ndarray, np.ndarray]], lengths: tuple[int, ...]) -> None:
        left, right = ({axis: pair[side] for axis, pair in pairs.items()} for side in (0, 1))
        super().__init__(**by_axis("A", left), **by_axis("B", right))
        self.scaled, self._lengths = tuple(by_axis("B", right)), lengths

    def product(self) -> np.ndarray:
        def folded(axis: int, left: np.ndarray) -> np.ndarray:
            others = np.delete(self._lengths, axis)
            return np.moveaxis((left @ self[f"B_{axis}"]).reshape(-1, *others), 0, axis)

        return functools.reduce(np.add, (folded(axis, left) for axis, left in self.numbered("A").items()))


class Loadings(Factors):
    """Entry (i, j, k) is `means[i, k]` plus the product of `loadings[i, :, k]` and `scores[j]`."""

    scaled = ("loadings", "means")

    def product(self) -> np.ndarray:
        return self["scores"] @ self["loadings"] + self["means"][:, None]
