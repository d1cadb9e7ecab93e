# A survey, inline × crossline × time, shown as vertical sections.
defaults:
  - file
  - _self_

name: seismic
path: null  # null generates folded and faulted reflectors
shape: [64, 96, 128]  # of the generated survey
