# Replaces by a uniform draw between the data's minimum and maximum.
name: impulse
fraction: 0.1  # the share of entries hit
