"""From a frame and its dots to what an encoder sees: geometry, colour, motion, ground truth."""
