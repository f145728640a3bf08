# The rooms found so far, as in rooms.json.

std_msgs/Header header  # the world frame, and the stamp of the latest frame
float64 count           # of the whole area seen; NaN if nothing was counted
Room[] rooms
