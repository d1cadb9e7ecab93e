# Any array. The file's type decides how it is shown.
name: file
path: null  # the file, folder or pattern; required unless a sample is named
sample: null  # a public data set by name, such as peppers; it is fetched once into TRPCA_DATA_DIR or the user's cache
variable: null  # the array to take from a container
volume: null  # the volume to take from 4-D data; null takes them all
mask: null  # a file that is non-zero where entries are observed, or holds MATLAB's vector of their indices
mask_variable: null  # its array, in a container
mask_marks: auto  # what its non-zero entries are: observed, gaps, or auto = observed unless the mask looks inverted
fill: null  # the value that stands for a gap
domain: null  # a file that is non-zero where data can exist, or all; null leaves wide regions that were never observed
domain_variable: null  # its array, in a container
truth: null  # a file to score against
truth_variable: null  # its array, in a container
colour: auto  # for colour frames: joint, channels, grey, or auto = joint in a restore or for solver=online, and grey otherwise
index: null  # the columns that label a table's rows, as [time]; null finds them
values: null  # the column of values in a long table, whose index columns become axes
period: auto  # rows per cycle, by which a restore folds a time axis; auto finds it, and null folds nothing
line_bytes: null  # the two header bytes that place a SEG-Y trace, as [221,225]
