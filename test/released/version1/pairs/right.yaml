image_width: 160
image_height: 120
camera_name: right
distortion_model: plumb_bob
camera_matrix:
  rows: 3
  cols: 3
  data: [150.0, 0.0, 79.5, 0.0, 150.0, 59.5, 0.0, 0.0, 1.0]
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.0, 0.0, 0.0, 0.0, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [150.0, 0.0, 79.5, -15.0, 0.0, 150.0, 59.5, 0.0, 0.0, 0.0, 1.0, 0.0]
