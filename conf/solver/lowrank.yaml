# Completion by a non-convex penalty on the singular values, stopped by held-out entries.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: lowrank
tol: 3.0e-5  # on the misfit over the standard deviation of the observations
max_iter: 1000
