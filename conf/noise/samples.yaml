# Replaces whole lateral slices by uniform draws between the data's minimum and maximum.
name: samples
fraction: 0.1  # the share of slices hit
