# @package solver
# The outlier threshold of the iterations on a cross.
zeta: auto  # first threshold ζ₀, in the data's units; auto = 8 × the median observed magnitude
gamma: 0.8  # γ, the threshold's decay
