# Completion by a Laplacian convolutional representation (Chen, Cheng, Cai, Saunier and Sun 2024).
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: lcr
lam: auto  # λ, per unit of the data; the authors' is 0.001·n1·n2 for m/s; auto is the same threshold at any size and unit
gamma: 1.0  # γ/λ, the weight of the Laplacian kernel
eta: 100.0  # η/λ, the weight of the observations
tau: [0, 2]  # τ, the kernel's reach along the first axis (place) and the second (time); 0 = no kernel along it
along_tubes: auto  # whether the FFT runs along the later axes too; auto = if one of them is ordered
tol: 3.0e-4  # on the change and the mismatch, over the norm of the observations
max_iter: 500
