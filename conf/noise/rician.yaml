# Takes the magnitude after adding complex normal noise, as an MRI scanner does.
name: rician
sigma: 0.05  # the standard deviation of each part, as a share of the data's range
variation: 0.0  # each band's sigma is multiplied by a uniform draw from 1 ± this
