# Interpolation under a learned mixture of Gaussian patches, for gaps or outliers.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: patches
outliers: auto  # auto removes outliers only when nothing is missing; true does both at once
max_iter: 150  # for each stage, which ends once a step is small beside the error that the fit expects
deep: false  # true goes on with patches of 4 × 4 × 8, which suit video, after those of 6 × 6 × 4
