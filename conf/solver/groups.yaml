# Low-rank groups of similar patches, for gaps or dense noise; see docs/denoising.md.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: groups
denoise: auto  # auto removes dense noise only when nothing is missing; true does both at once
steps: 12  # of filling; 20 gain about 0.2 dB more
