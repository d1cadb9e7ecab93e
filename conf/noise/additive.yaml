# Adds a uniform draw from 0 to the data's range.
name: additive
fraction: 0.01  # the share of entries hit
