# Adds normal noise.
name: gaussian
fraction: 1.0  # the share of entries hit
sigma: 0.05  # the standard deviation, as a share of the data's range
