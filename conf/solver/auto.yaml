# The best recovery without tuning, for gaps, outliers or both; see docs/auto.md.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: auto
outliers: auto  # auto removes outliers only if the data show a population of them; true and false decide for it
