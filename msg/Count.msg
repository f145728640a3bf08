# How many objects one frame shows. A frame without a count gets no message, but a FrameStatus.

uint8 OK=0          # like the training frames: the interval holds the truth nine times in ten
uint8 UNFAMILIAR=1  # unlike them: the interval may not hold

std_msgs/Header header   # of the left image
float64 count            # the sum of the density: never negative, and often a fraction
string[] region_names    # the model's named regions
float64[] region_counts  # the count inside each of them
float64 low              # the 90% interval; NaN from a model of format version 1
float64 high
float64[] region_lows    # the interval of each region
float64[] region_highs
uint8 status
string reason            # why the frame is UNFAMILIAR
string[] class_names     # the model's classes; dots with no class are "object"
float64[] class_counts   # the count of each class; `count` is that of all together
float64[] class_lows     # the interval of each class
float64[] class_highs
