# Framelet tensor nuclear norm completion (Jiang, Ng, Zhao and Huang 2020).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: ftnn
filter: linear  # haar, linear or cubic
levels: 1
# mu=auto starts scattered gaps from an interpolation, and raises the first penalty to suit its error.
# The authors' β = 1 on data in [0, 1] is mu=1 rho=1.
