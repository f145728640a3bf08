# The trainer's parameters with their defaults. train.launch.py's arguments override them.
/**:
  ros__parameters:
    # features: auto  # or dinov2, forest, cnn or sift
    solver: dense
    object_size: 0.0  # pixels; 0 estimates it
    seed: 0
    label: ''         # the classes to count; empty for all
    unlabelled: ''    # folders, videos or bags without dots
    device: auto
    video: false      # the images are consecutive frames of a fixed camera
    rotate: 0         # degrees clockwise that turn the images upright
    side_by_side: false
    roi: ''           # mask file
    regions: ''       # file of named regions
    # At most one of these weights the pixels by distance.
    perspective: ''
    depth_map: ''
    stereo: false
