# Completion by the mean of the unfoldings' nuclear norms (HaLRTC).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: halrtc
tol: 1.0e-4  # on the change and the misfit, over the norm of the observations
max_iter: 500
mu: auto  # the first penalty, per unit of the data; auto follows the unfoldings' largest singular values
rho: 1.05  # the penalty's growth per iteration
