# Blocks are lost, like dropped packets or occlusions.
name: blocks
rate: 0.8  # the observed share
size: 8  # a cube's side, or [n1, n2, n3]
