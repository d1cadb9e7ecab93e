"""A background that is tracked frame by frame. Frames are colours × height × width, with NaN in their gaps."""
