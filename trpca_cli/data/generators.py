"""Data made from a formula."""

import numpy as np
from PIL import Image

from trpca_cli.algebra.parallel import blocks
from trpca_cli.algebra.products import t_product
from trpca_cli.data.samples import VIDEO_BACKDROP

Shape = tuple[int, int, int]

#: For each moving object: its lane and its radius as shares of the height, frame widths per 200 frames, and grey level.
_MOVERS = ((0.2, 0.07, 0.6, 40), (0.45, 0.05, -1.3, 250), (0.68, 0.09, 2.2, 235), (0.87, 0.06, -3.5, 20))
_SENSOR_NOISE = 1.0


def low_tubal_rank(shape: tuple[int, ...], rank: int, dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    n1, n2, *tubes = shape
    left, right = rng.standard_normal((n1, rank, *tubes)), rng.standard_normal((rank, n2, *tubes))
    tensor = np.empty(shape, dtype)
    for rows in blocks(n1, tensor[0].size, 1 << 23):
        tensor[rows] = t_product(left[rows], right)
    return tensor


def moving_objects(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An 8-bit video, its background and its foreground masks."""
    height, width, frames = shape
    with Image.open(VIDEO_BACKDROP.path) as photograph:
        background = np.asarray(photograph.resize((width, height), Image.Resampling.LANCZOS))
    video, foreground = np.empty(shape, np.uint8), np.zeros(shape, bool)
    rows, columns = np.ogrid[:height, :width]
    rng = np.random.default_rng(0)
    for frame in range(frames):
        picture = background.astype(np.float32)
        for lane, radius, speed, grey in _MOVERS:
            across = (columns / width - lane - speed * frame / 200) % 1 - 0.5
            down = rows / height - lane - 0.03 * np.sin(speed * frame / 15)
            distance = np.hypot(across * width / height / 1.4, down) / radius
            picture = np.where(distance < 1, grey + (128 - grey) * 0.15 * distance**2, picture)
            foreground[..., frame] |= distance < 1
        video[..., frame] = np.clip(np.rint(picture + rng.normal(0, _SENSOR_NOISE, picture.shape)), 0, 255)
    return video, background, foreground


def reflectors(shape: Shape) -> np.ndarray:
    """Dipping, folded and faulted layers under a Ricker wavelet of 12 samples a period."""
    rng = np.random.default_rng(0)
    inline, crossline = np.meshgrid(np.linspace(0, 1, shape[0]), np.linspace(0, 1, shape[1]), indexing="ij")
    depth = np.arange(shape[2])
    fold = 5 * np.sin(7 * crossline + 2 * inline) + 7 * np.exp(-12 * ((inline - 0.4) ** 2 + (crossline - 0.3) ** 2))
    fine = np.arange(-48, shape[2] + 48, 0.125)
    phase = (np.pi * np.arange(-18, 18.1, 0.125) / 12) ** 2
    spikes = rng.laplace(size=len(fine)) * (rng.random(len(fine)) < 0.03)
    trace = np.convolve(spikes, (1 - 2 * phase) * np.exp(-phase), "same")
    cube = np.empty(shape, np.float32)
    for line in range(shape[0]):
        beyond_fault = crossline[line, :, None] > 0.55 + 0.1 * inline[line, 0] + 0.15 * depth / shape[2]
        shift = (8 * inline[line] - 6 * crossline[line])[:, None] + fold[line, :, None] * (0.5 + depth / shape[2])
        cube[line] = np.interp(depth + shift - 7 * beyond_fault, fine, trace)
    return cube
