# Each entry is observed independently.
name: bernoulli
rate: 0.3  # α, the observed share
