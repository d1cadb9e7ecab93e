# The best recovery without tuning, for gaps, outliers or both; see docs/auto.md.
defaults:
  - override /sampling@_global_.sampling: bernoulli
  - override /noise@_global_.noise: none
  - override /transform@_global_.transform: none

name: auto
# auto removes impulse noise and clear damage to imagery, and lists other outliers; true removes all that it finds.
# flag keeps outliers out of the fit, but only lists them: every observation is returned unchanged.
# auto acts as flag if an axis has the role variable.
outliers: auto
# true also reduces dense noise and stripes; see docs/denoising.md.
# auto is off, unless the noise is stated below or a benchmark simulates dense noise.
denoise: auto
noise_kind: auto  # or gaussian, rician or poisson
# In the data's units, the standard deviation, or under poisson the value of one photon.
# A list has one for each band or variable.
noise_level: auto
