# Iterative t-CUR completion from cross-concentrated samples (Su 2025, Algorithm 2.6).
defaults:
  - family/cross
  - family/robust_cross
  - _self_
  - override /sampling@_global_.sampling: tccs
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: itcurc
outliers: false  # true also removes outliers, by the threshold of rcurc
