"""Play a bag or a sequence through the nodes, print their scores, and exit."""

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

SHARE = FindPackageShare('mesa_vision')
DEFAULTS = PathJoinSubstitution([SHARE, 'config', 'replay.yaml'])
ARGUMENTS = [
    ('source', None, 'The bag or sequence to play.'),
    ('place_model', '', 'Model file for rooms. Either model is enough.'),
    ('count_model', '', 'Model file for counting.'),
    ('labels', '', 'Table of true categories for a bag: start,end,category.'),
    ('dots', '', 'Folder of dotted frames, exported from the bag.'),
    ('output', '', 'Folder for frames.csv, scores.json and picture.png.'),
    ('left', '', "The bag's left image topic, where the choice is ambiguous."),
    ('right', '', "The bag's right image topic."),
    ('rate', '0.0', 'Frames a second at most; 0 is as fast as the nodes answer.'),
    ('temporal', 'false', 'Filter the room over time.'),
    ('parameters', DEFAULTS, 'File of other parameters for the camera nodes and replay.'),
    ('rviz', 'false', 'Show the results in rviz2.'),
    ('frame', 'camera', "rviz's fixed frame, and the frame_id of the played images."),
]


def typed(kind, *names):
    return {name: ParameterValue(LaunchConfiguration(name), value_type=kind) for name in names}


def generate_launch_description():
    robot = PathJoinSubstitution([SHARE, 'launch', 'robot.launch.py'])
    played = {'left': 'left/image_raw', 'right': 'right/image_raw', 'image_transport': 'raw'}
    nodes = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(robot), launch_arguments=played.items()
    )
    replay = Node(
        package='mesa_vision',
        executable='replay',
        parameters=[
            LaunchConfiguration('parameters'),
            typed(str, 'source', 'labels', 'dots', 'output', 'left', 'right', 'frame'),
            typed(float, 'rate'),
        ],
        output='screen',
        on_exit=Shutdown(),
    )
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*arguments, replay, GroupAction([nodes])])
