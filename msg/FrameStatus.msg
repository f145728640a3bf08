# Why a frame that a camera node received got no result.

uint8 FAILED=0   # it could not be read or processed
uint8 NO_VIEW=1  # covered, blown out or only noise; or a stereo pair that does not match
uint8 DROPPED=2  # a newer frame replaced it while the node was busy

std_msgs/Header header  # of the left image
uint8 status
string cause
