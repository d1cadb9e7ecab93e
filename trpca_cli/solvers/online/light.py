"""The subspace in which a still scene lies as its light changes: the scene times a smooth gain, plus an offset."""

import numpy as np

from trpca_cli.solvers.online.noise import known_median

_SAMPLE = 1000
#: Tukey's biweight gives no weight past this many times the median misfit.
_REJECTION = 5.0
#: The weight, against one pixel's, that holds each coefficient where it was when objects hide what would decide it.
_INERTIA = 0.01
_MOST_STEPS = 12


class Light:
    """Each colour's gain is a quadratic in the two coordinates, so that its background has rank seven."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        colours, height, width = shape
        self._down, self._across = (np.vander(np.linspace(-1, 1, n), 3, True).astype(dtype) for n in (height, width))
        self._powers = np.nonzero(np.add.outer(range(3), range(3)) <= 2)
        # A step that is prime to the width covers every column.
        step = next(n for n in range(height * width // _SAMPLE + 1, height * width + 2) if np.gcd(n, width) == 1)
        self._pixels = np.arange(0, height * width, step)
        rows, columns = np.divmod(self._pixels, width)
        self._shapes = (self._down[rows][:, self._powers[0]] * self._across[columns][:, self._powers[1]]).T
        self._coefficients = np.zeros((colours, 1, len(self._shapes) + 1))
        self._coefficients[..., 0] = 1

    def fit(self, scene: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """The scene under the light of this frame, by robust regression on a sample of its pixels."""
        still, seen = (each.reshape(len(each), 1, -1)[..., self._pixels].astype(np.float64) for each in (scene, frame))
        known = np.isfinite(seen)
        unit = np.abs(still).mean() or 1.0
        if known.any():
            basis = np.concatenate([still / unit * self._shapes, np.ones_like(still)], axis=1)
            self._regress(basis, np.where(known, seen / unit, 0), known)
        gains = np.zeros((len(scene), 3, 3), scene.dtype)
        gains[:, self._powers[0], self._powers[1]] = self._coefficients[:, 0, :-1]
        lit = self._down @ gains @ self._across.T
        lit *= scene
        lit += (unit * self._coefficients[..., -1:]).astype(scene.dtype)
        return lit

    def unlit(self, change: np.ndarray) -> np.ndarray:
        """A change under the latest light, as one of the scene. In the dark it says little, and is not enlarged."""
        gain = float(self._coefficients[..., 0].mean())
        return change / gain if gain > 1.2 else change

    def _regress(self, basis: np.ndarray, seen: np.ndarray, known: np.ndarray) -> None:
        inertia, earlier = _INERTIA * np.eye(basis.shape[1]), np.inf
        for _ in range(_MOST_STEPS):
            misfit = seen - self._coefficients @ basis
            typical = known_median(np.abs(misfit[known]))
            if typical > 0.9 * earlier or typical < 1e-6:
                return
            weighted = basis * (known * np.maximum(1 - (misfit / (_REJECTION * typical)) ** 2, 0) ** 2)
            self._coefficients += np.linalg.solve(weighted @ basis.mT + inertia, weighted @ misfit.mT).mT
            earlier = typical
