"""Times every public call and command, from one recording to a plant's worth."""
