# Completion by a fully connected tensor network (Zheng et al. 2021).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: fctn
rank: auto  # r, or [r12, r13, …, r23, …] with one for each pair of axes; auto raises them from 1 while held-out entries gain
rho: 0.1  # the weight of the proximal terms
tol: 1.0e-4  # on the change, over the norm of the observations
max_iter: 500
