# A survey, inline × crossline × time, shown as vertical sections.
name: seismic
path: null  # null generates folded and faulted reflectors
shape: [64, 96, 128]  # of the generated survey
crop: null  # a part, as [0:64,:,10:20]
max_shape: null  # a central part of at most [n1, n2, n3]
axes: [0, 1, 2]  # the order in which the solver sees the axes
variable: null  # the array to take from a container
volume: null  # the volume to take from 4-D data
mask: null  # a file that is non-zero where entries are observed
mask_variable: null  # its array, in a container
fill: null  # the value that stands for a gap
truth: null  # a file to score against
truth_variable: null  # its array, in a container
colour: auto  # for colour frames: grey, channels, or auto = channels in a restore and grey otherwise
