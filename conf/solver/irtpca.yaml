# Robust PCA with a low-rank core matrix (Liu, Chen and Zhu 2018).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: dft

name: irtpca
lam: paper  # λ₂; paper = 3/√(max(n1, n2)·n3)
lam_core: paper  # λ₁; paper = 1/√max(min(n1, n2), n3)
# The authors' loop for images in [0, 1] is mu=0.5 rho=1 max_iter=20.
