# The camera nodes' parameters with their defaults. An argument of robot.launch.py overrides them.
/**:
  ros__parameters:
    sync_tolerance: 0.01  # seconds by which the stamps of a pair may differ
    camera_timeout: 2.0   # seconds without an image before a camera is reported silent
    device: auto          # or cpu, cuda, tensorrt or openvino
    # enabled: false      # start paused
    # These replace the values in the place model.
    # unknown_prior: 0.15
    # rewards: {right: 1.0, wrong: -1.0, no_answer: 0.0, right_unknown: 2.0, wrong_unknown: -2.0}
