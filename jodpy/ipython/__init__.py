"""The dictionary at the prompt: magics, and words taken from and given to a live session."""
