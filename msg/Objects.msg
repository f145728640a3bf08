# The objects found so far, as in rooms.json.

std_msgs/Header header  # the world frame, and the stamp of the latest frame
Object[] objects
