# Low-rank groups of similar patches, for gaps or dense noise; see docs/denoising.md.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: groups
denoise: auto  # auto removes dense noise only when nothing is missing; true does both at once
steps: 12  # of filling; from 8 to 20, a photograph gained 0.5 dB
