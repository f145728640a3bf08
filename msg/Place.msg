# The category of the room that the camera is in.

uint8 KNOWN=0    # one of the categories
uint8 UNKNOWN=1  # a kind of room that the model was not trained on
uint8 ABSTAIN=2  # any answer is more likely wrong than right

std_msgs/Header header   # of the left image
uint8 decision
string label             # a category, "unknown", or empty for ABSTAIN
float64 confidence       # from 0 to 1
string[] categories      # the model's categories, then "unknown"
float64[] probabilities  # one for each of them; they sum to 1
float64 seconds          # how much of a visit this frame stands for; room_mapper weighs it by this
