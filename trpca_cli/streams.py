"""Random streams named by their purpose, so that no solver or launcher changes what another part draws."""

import zlib

import numpy as np


def stream(seed: int, trial: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, trial, zlib.crc32(purpose.encode())])
