# The camera has entered another room.

std_msgs/Header header         # of the frame that settled it
string label                   # a category, or "unknown"
float64 confidence             # from 0 to 1
builtin_interfaces/Time start  # the stamp of the visit's first frame
