"""Pictures, videos and stacks of them."""
