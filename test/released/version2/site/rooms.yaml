image: rooms.png
mode: raw
resolution: 0.05
origin: [-0.500000000, -7.950000000, 0.000000000]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
