"""Train a counter once, or without `data` serve the train_counter action."""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

DEFAULTS = PathJoinSubstitution([FindPackageShare('mesa_vision'), 'config', 'trainer.yaml'])
ARGUMENTS = [
    ('data', '', 'Folder of images with their dots.'),
    ('output', '', 'The model file to write.'),
    ('validation', '', 'Folder on which to choose the regularisation.'),
    ('parameters', DEFAULTS, 'File of other parameters: features, mask, weighting.'),
]


def typed(kind, *names):
    return {name: ParameterValue(LaunchConfiguration(name), value_type=kind) for name in names}


def generate_launch_description():
    trainer = Node(
        package='mesa_vision',
        executable='trainer',
        parameters=[LaunchConfiguration('parameters'), typed(str, 'data', 'output', 'validation')],
        output='screen',
    )
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*arguments, trainer])
