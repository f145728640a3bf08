# One object on the map, as in rooms.json. Metres in the world frame.

string label
float64 x
float64 y
float64 z
string room         # the name of its room, or empty
float64 confidence  # from 0.5 to 1
bool moving
float64 last_seen   # the stamp, in seconds, of the last frame that found it
