# Robust PCA against wholly corrupt samples, which lie along the second axis (Zhou and Feng 2017).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: samples
  - override /transform@_global_.transform: dft

name: ortpca
lam: theory  # λ; theory = 1/√(ln n2) under the DFT
