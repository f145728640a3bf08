# How many objects one frame shows. A frame that could not be processed gets no message.

std_msgs/Header header   # of the left image
float64 count            # the sum of the density: never negative, and seldom a whole number
string[] region_names    # the model's named regions
float64[] region_counts  # the count inside each of them
