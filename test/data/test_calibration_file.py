import pytest

from mesa_vision.data.calibration_file import read_calibration, write_calibration
from mesa_vision.errors import InputError

TEXT = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo/right
camera_matrix:
  rows: 3
  cols: 3
  data: [ 430.,    0., 306.5,
            0., 431., 227.25,
            0.,   0.,   1.]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.33, 0.11, 1e-05, -3e-05, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [400, 0, 320, -48, 0, 400, 240, 0, 0, 0, 1, 0]}
"""


def test_a_ros_calibration_reads_and_writes_back(tmp_path):
    (tmp_path / 'right.yaml').write_text(TEXT)
    camera = read_calibration(tmp_path / 'right.yaml')
    assert (camera.width, camera.focal, camera.offset, camera.D[2]) == (640, 430, 0.12, 1e-5)
    write_calibration(tmp_path / 'copy.yaml', camera)
    assert read_calibration(tmp_path / 'copy.yaml') == camera


@pytest.mark.parametrize(
    ('old', 'new', 'cause'),
    [
        ('projection_matrix', 'projection', "'projection_matrix' is missing"),
        ('430.,', '', 'K has 8 numbers'),
        ('430.', '0', 'focal lengths'),
        ('430.', 'nan', 'NaN'),
        ('430.', 'wide', "'wide'"),
        ('1.]', '1.', 'not valid YAML'),
        (TEXT, '', 'it is empty'),
    ],
)
def test_a_bad_calibration_names_its_file_and_cause(tmp_path, old, new, cause):
    (tmp_path / 'right.yaml').write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=f'right.yaml: .*{cause}'):
        read_calibration(tmp_path / 'right.yaml')
