# Gaussian-process interpolation under a learned tube transform and power spectrum, for gaps or outliers.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: gp
outliers: auto  # auto removes outliers only when nothing is missing; true does both at once
max_iter: 150  # for each stage, which ends once a step is small beside the error that the fit expects
