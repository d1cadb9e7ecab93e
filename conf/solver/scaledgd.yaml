# Scaled gradient descent on two factors under the t-product, for gaps and for outliers (Wu 2026).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: dft

name: scaledgd
rank: auto  # r, the tubal rank; auto = the best on held-out entries, stopped before it overfits them
outliers: auto  # whether to remove outliers; auto = only when nothing is missing
step: 0.5  # η; it is halved whenever the misfit would rise
zeta: auto  # first threshold ζ, in the data's units; auto = 4 × the median observed magnitude, at most the largest
gamma: 0.95  # the threshold's decay
tol: 1.0e-5  # on ‖X − L − S‖/‖X‖, and on its relative change
max_iter: 500
