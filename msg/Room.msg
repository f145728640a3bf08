# One room, as in rooms.json. Metres in the world frame. A number that is not known is NaN.

uint32 number                  # its value in rooms.png
string name
string category                # a category, "unknown", or empty if it is not known
float64 confidence             # from 0 to 1
geometry_msgs/Polygon polygon
geometry_msgs/Pose goal        # a free pose inside the room
float64 count                  # of all classes, in the part that was seen
float64 low                    # the ends of the count's interval
float64 high
bool lower_bound               # without depth, the count is only the most seen at once
float64 seen                   # the share of its floor, from 0 to 1
float64 last_seen              # the stamp, in seconds, at which most of it was last seen
string[] class_names
float64[] class_counts
float64[] class_lows
float64[] class_highs
float64 capacity               # as the owner set it for all classes together
bool over_capacity             # whether a count's `low` is above its capacity
