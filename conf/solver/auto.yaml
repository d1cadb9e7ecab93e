# The best recovery without tuning, for gaps, outliers or both; see docs/auto.md.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: auto
# auto removes outliers only if the data show a population of them; true and false decide for it.
# flag looks as auto does and keeps them out of the fit, but only reports them: every observation is returned unchanged.
# auto acts as flag if an axis has the role variable.
outliers: auto
