"""Pictures, videos, maps and stacks of them."""
