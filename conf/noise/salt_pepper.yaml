# Replaces by the data's minimum or maximum.
name: salt_pepper
fraction: 0.1  # the share of entries hit
variation: 0.0  # each band's share is multiplied by a uniform draw from 1 ± this
