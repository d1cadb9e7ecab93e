# Whole slices are lost, like dropped frames.
name: slices
rate: 0.8  # the observed share
axis: 2  # 2 loses frontal slices, 0 horizontal ones, 1 lateral ones
