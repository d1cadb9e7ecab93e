"""Split a video into its background and what moves."""
