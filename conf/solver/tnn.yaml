# Completion by the tensor nuclear norm (Zhang and Aeron 2017).
defaults:
  - family/admm
  - _self_
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: tnn
tol: 1.0e-4  # on ‖X − L − S‖/‖X‖, with the change in L included
