# A median along the tubes: the baseline that any method should beat.
defaults:
  - override /sampling@_global_.sampling: full
  - override /noise@_global_.noise: impulse
  - override /transform@_global_.transform: none

name: median
window: null  # an odd number of slices; null = the whole tube, which gives a video's background
