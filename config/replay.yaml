# Parameters that replay.launch.py has no argument for. Those of vision.yaml may stand here too.
/**:
  ros__parameters:
    timeout: 10.0           # seconds to wait for each frame's results
    startup_timeout: 120.0  # seconds to wait for the nodes
    label_topic: ''         # the bag's string topic of true categories
    camera_timeout: 3600.0  # replay is silent before its first frame and after its last
