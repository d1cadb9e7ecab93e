# Completion by a tensor ring with low-rank cores (Yuan, Li, Mandic, Cao and Zhao 2019).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: trlrf
rank: auto  # r, or [r1, r2, …] with one for each axis; auto = the best on held-out entries; the authors' demo has 5
lam: auto  # λ, for data scaled to a peak of 1; auto = the authors' 5, or 0.5 over the RMS misfit, by held-out entries
rho: 1.1  # the growth of μ, from 1 up to 100
tol: 3.0e-6  # on the change, over the norm of the observations
max_iter: 500
