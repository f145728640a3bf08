# What a counter found in one frame, with its depth, as room_mapper takes it from density_counter.

std_msgs/Header header  # of the left image; its frame_id is the camera's optical frame
string counter          # the stem of the model's file
string advice           # a warning, if training found the model no better than a guess
bool familiar           # whether the frame is like those of training

string[] class_names
float64[] class_counts
float64[] class_lows    # the ends of each count's 90% interval; NaN if the model has none
float64[] class_highs

# Nine numbers for each peak of the density: the index of its class; x and y of its ray at a depth
# of 1; its depth, or NaN; its mass; its confidence; and its blue, green and red from 0 to 1.
float32[] detections
uint8[] pictures        # a small JPEG of each of the first detections, one after the other
uint32[] picture_sizes  # the bytes of each

# Depth, row by row, as an ideal pinhole camera would see it. Empty if there is none.
uint32 width
uint32 height
float64[4] pinhole      # fx, fy, cx, cy, in cells of the grid
float32[] depth         # metres along the optical axis; NaN where nothing was measured
string why_no_depth     # the cause, if the camera's depth could not be used
