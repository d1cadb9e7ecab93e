# A hyperspectral sensor's noise: normal noise, salt and pepper, stripes and dead lines.
name: mixed
sigma: 0.04  # the standard deviation, as a share of the data's range
fraction: 0.075  # the share of entries hit by salt and pepper
striped_bands: 0.3  # the share of bands with stripes
dead_bands: 0.2  # the share of bands with dead lines
columns: 0.08  # the share of such a band's columns that are striped, or dead
offset: 0.25  # a stripe's largest offset, as a share of the data's range
variation: 1.0  # each band's sigma, fraction and columns are multiplied by uniform draws from 1 ± this
