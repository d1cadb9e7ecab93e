# The principal directions of the tubes, learned from the observations.
name: learned
p: null  # keep the first p rows; null keeps all, auto chooses on held-out entries
