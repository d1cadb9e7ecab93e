import numpy as np
import pytest

from trpca_cli.algebra import t_product


class Plant:
    """Seeded low-rank tensors and damage."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def tensor(self, shape, rank=2, transform=None):
        n1, n2, *tubes = shape
        left, right = self.rng.standard_normal((n1, rank, *tubes)), self.rng.standard_normal((rank, n2, *tubes))
        return t_product(left, right, transform)

    def outliers(self, tensor, share=0.05, size=10):
        spikes = self.rng.uniform(-size, size, tensor.shape) * np.abs(tensor).mean()
        return tensor + spikes * (self.rng.random(tensor.shape) < share)

    def scattered(self, shape, rate):
        return self.rng.random(shape) < rate

    def cross(self, shape, delta, p):
        rows, columns = (self.rng.permutation(length) < delta * length for length in shape[:2])
        return (rows[:, None, None] & self.scattered(shape, p)) | (columns[:, None] & self.scattered(shape, p))

    @staticmethod
    def rse(estimate, truth):
        return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


@pytest.fixture
def plant():
    return Plant()
