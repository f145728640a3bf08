"""The public stereo pairs as frames, each with depths found without our matcher."""

import re

import cv2
import numpy as np
import yaml

from mesa_vision.camera.calibration import Calibration
from mesa_vision.camera.frame import Frame


def middlebury(folder):
    """Return a rectified pair, and the (x, y) and true depth of each pixel that has one."""
    text = (folder / 'calib.txt').read_text()
    fields = {
        name: np.array(re.findall(r'[\d.]+', value), float)
        for name, value in re.findall(r'(\w+)=(.*)', text)
    }
    left, right = (cv2.imread(str(folder / name)) for name in ('im0.png', 'im1.png'))
    focal, baseline = fields['cam0'][0], fields['baseline'][0] / 1000
    cameras = [
        Calibration(*left.shape[1::-1], K, (), np.eye(3), np.c_[K.reshape(3, 3), [shift, 0, 0]])
        for K, shift in ((fields['cam0'], 0), (fields['cam1'], -focal * baseline))
    ]
    floats = (folder / 'disp0GT.pfm').read_bytes().split(b'\n', 3)[3]
    disparity = np.frombuffer(floats, '<f4').reshape(left.shape[:2])[::-1]
    known = np.isfinite(disparity)
    frame = Frame.of(left, right, left_calibration=cameras[0], right_calibration=cameras[1])
    depths = focal * baseline / (disparity[known] + fields['doffs'][0])
    return frame, np.argwhere(known)[:, ::-1], depths


def euroc(folder):
    """Return an unrectified pair, and the (x, y) and triangulated depth of its SIFT matches."""
    images, lenses, poses = [], [], []
    for camera in folder / 'cam0', folder / 'cam1':
        sensor = yaml.safe_load((camera / 'sensor.yaml').read_text().partition('\n')[2])
        fx, fy, cx, cy = sensor['intrinsics']
        K = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        images.append(cv2.imread(str(min(camera.glob('*.png'))), cv2.IMREAD_GRAYSCALE))
        lenses.append((K, np.array(sensor['distortion_coefficients'])))
        poses.append(np.reshape(sensor['T_BS']['data'], (4, 4)))
    to_right = (np.linalg.inv(poses[1]) @ poses[0])[:3]
    size = images[0].shape[::-1]
    motion = to_right[:, :3].copy(), to_right[:, 3:].copy()
    R0, R1, P0, P1, *_ = cv2.stereoRectify(*lenses[0], *lenses[1], size, *motion, alpha=0)
    cameras = Calibration(*size, *lenses[0], R0, P0), Calibration(*size, *lenses[1], R1, P1)

    points, descriptors = zip(*(cv2.SIFT.create().detectAndCompute(i, None) for i in images))
    matches = cv2.BFMatcher(crossCheck=True).match(*descriptors)
    pixels = np.array([(points[0][m.queryIdx].pt, points[1][m.trainIdx].pt) for m in matches])
    rays = [cv2.undistortPoints(pixels[:, [n]].copy(), *lenses[n])[:, 0].T for n in (0, 1)]
    found = cv2.triangulatePoints(np.eye(3, 4), to_right, *rays)
    found /= found[3]
    seen = to_right @ found
    miss = np.linalg.norm(seen[:2] / seen[2] - rays[1], axis=0) * fx
    good = (miss < 0.3) & (found[2] > 0)
    frame = Frame.of(*images, left_calibration=cameras[0], right_calibration=cameras[1])
    return frame, np.rint(pixels[good, 0]).astype(int), found[2, good]


def relative_errors(depth, pixels, truths):
    """Return |depth / truth - 1| at each (x, y)."""
    return np.abs(depth[pixels[:, 1], pixels[:, 0]] / truths - 1)
