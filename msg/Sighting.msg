# One frame's density with its depth, as room_mapper takes it from density_counter.

std_msgs/Header header  # of the left image; its frame_id is the camera's optical frame
float64 count
float64 low             # the ends of the count's 90% interval; NaN if the model has none
float64 high
bool familiar           # whether the frame is like those of training

# Grids, row by row, as an ideal pinhole camera would see them. Empty if there is no depth.
uint32 width
uint32 height
float64[4] pinhole      # fx, fy, cx, cy, in cells of the grids
float32[] density
float32[] depth         # metres along the optical axis; NaN where the counter does not look
