# Any array. The file's type decides how it is shown.
name: file
path: null  # required
variable: null  # the array to take from a container
volume: null  # the volume to take from 4-D data; null takes them all
mask: null  # a file that is non-zero where entries are observed
mask_variable: null  # its array, in a container
fill: null  # the value that stands for a gap
truth: null  # a file to score against
truth_variable: null  # its array, in a container
colour: auto  # for colour frames: joint, channels, grey, or auto = joint in a restore and grey otherwise
