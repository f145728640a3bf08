"""Classify rooms and count objects from a live camera, or from `ros2 bag play`."""

from launch.actions import DeclareLaunchArgument, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

CONFIG = [FindPackageShare('mesa_vision'), 'config']
CAMERA = LaunchConfiguration('camera')
ARGUMENTS = [
    ('place_model', '', 'Model file for rooms. Either model is enough.'),
    ('count_model', '', 'Model file for counting.'),
    ('camera', '', 'Namespace that holds left/image_raw and right/image_raw.'),
    ('left', PathJoinSubstitution([CAMERA, 'left/image_raw']), 'The left, or only, image topic.'),
    ('right', PathJoinSubstitution([CAMERA, 'right/image_raw']), 'The right image topic.'),
    ('stereo', 'true', 'Use the right camera too.'),
    ('image_transport', 'raw', 'raw or compressed.'),
    ('temporal', 'false', 'Filter the room over time.'),
    ('use_sim_time', 'false', 'Follow /clock, as `ros2 bag play --clock` publishes it.'),
    ('parameters', PathJoinSubstitution([*CONFIG, 'vision.yaml']), 'File of other parameters.'),
    ('rviz', 'false', 'Show the results in rviz2.'),
    ('frame', 'camera', "rviz's fixed frame: the frame_id of the left image."),
]


def typed(kind, *names):
    return {name: ParameterValue(LaunchConfiguration(name), value_type=kind) for name in names}


def generate_launch_description():
    vision = Node(
        package='mesa_vision',
        executable='vision',
        parameters=[
            LaunchConfiguration('parameters'),
            typed(str, 'place_model', 'count_model', 'image_transport'),
            typed(bool, 'stereo', 'temporal', 'use_sim_time'),
        ],
        remappings=[
            ('left/image_raw', LaunchConfiguration('left')),
            ('right/image_raw', LaunchConfiguration('right')),
        ],
        output='screen',
        on_exit=Shutdown(),
    )
    layout = PathJoinSubstitution([*CONFIG, 'mesa_vision.rviz'])
    rviz = Node(
        package='rviz2',
        executable='rviz2',
        arguments=['-d', layout, '-f', LaunchConfiguration('frame')],
        parameters=[typed(bool, 'use_sim_time')],
        condition=IfCondition(LaunchConfiguration('rviz')),
    )
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*arguments, vision, rviz])
