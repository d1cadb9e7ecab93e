# Adds an offset to some columns of some bands, and sets others to the data's minimum.
name: stripes
striped_bands: 1.0  # the share of bands with stripes
dead_bands: 0.0  # the share of bands with dead lines
columns: 0.08  # the share of such a band's columns that are striped, or dead
offset: 0.25  # a stripe's largest offset, as a share of the data's range
variation: 0.0  # each band's share of columns is multiplied by a uniform draw from 1 ± this
