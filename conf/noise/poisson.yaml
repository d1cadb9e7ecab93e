# Replaces by photon counts, scaled back to the data's units.
name: poisson
peak: 30  # the mean count at the data's maximum
variation: 0.0  # each band's standard deviation is multiplied by a uniform draw from 1 ± this
