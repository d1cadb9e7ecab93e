# Counts of sensor × day × time of day.
defaults:
  - file
  - _self_

name: traffic
path: null  # null generates passenger counts
shape: [40, 21, 72]  # of the generated counts
fill: 0  # as in the public sets, a count of 0 is a gap; null keeps zeros
