"""Tensor algebra under a transform along the tubes: arrays in, arrays out."""

from trpca_cli.algebra.decompositions import t_cur, t_svd, t_svt
from trpca_cli.algebra.measures import (
    average_rank,
    condition_number,
    energy_ratio,
    incoherence,
    multi_rank,
    nuclear_norm,
    psnr_ceiling,
    spectral_norm,
    tubal_rank,
)
from trpca_cli.algebra.products import project, t_identity, t_pinv, t_product, t_transpose
from trpca_cli.algebra.transforms import DCT, DFT, Separable, Transform

__all__ = [
    "DCT",
    "DFT",
    "Separable",
    "Transform",
    "average_rank",
    "condition_number",
    "energy_ratio",
    "incoherence",
    "multi_rank",
    "nuclear_norm",
    "project",
    "psnr_ceiling",
    "spectral_norm",
    "t_cur",
    "t_identity",
    "t_pinv",
    "t_product",
    "t_svd",
    "t_svt",
    "t_transpose",
    "tubal_rank",
]
