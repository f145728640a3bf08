"""Declares ROS parameters, each with its description and range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from mesa_vision.errors import InputError


def declare(
    node: Node,
    name: str,
    default: Any,
    description: str,
    *,
    between: tuple[float, float] | None = None,
    choices: Sequence[str] = (),
    settable: bool = False,
) -> Any:
    """Declare a parameter of the default's type, and return its first value."""
    if between and isinstance(default, float):
        return _declare_real(node, name, default, description, between)
    descriptor = ParameterDescriptor(description=description, read_only=not settable)
    if between:
        descriptor.integer_range = [IntegerRange(from_value=between[0], to_value=between[1])]
    if choices:
        descriptor.additional_constraints = f'one of {", ".join(choices)}'
    value = _declare(node, name, default, descriptor)
    if choices and value not in choices:
        raise InputError(f'parameter {name} must be one of {", ".join(choices)}, not {value!r}')
    return value


def declare_optional(
    node: Node, name: str, description: str, between: tuple[float, float]
) -> float | None:
    """Declare a number that replaces the model's own if it is set."""
    return _declare_real(node, name, None, f"{description} Unset keeps the model's.", between)


def declare_list(node: Node, name: str, description: str) -> list[str]:
    """Declare a parameter that takes one path, or a list of them."""
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    value = _declare(node, name, '', descriptor)
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each != '']


def _declare_real(
    node: Node, name: str, default: float | None, description: str, between: tuple[float, float]
) -> float | None:
    low, high = map(float, between)
    # Typed dynamically, because people write `timeout:=5` for 5.0.
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    value = _declare(node, name, default, descriptor)
    if value is None:
        return None
    if type(value) not in (int, float) or not low <= value <= high:
        raise InputError(f'parameter {name} must be from {low:g} to {high:g}, not {value!r}')
    return float(value)


def _declare(node: Node, name: str, default: Any, descriptor: ParameterDescriptor) -> Any:
    try:
        return node.declare_parameter(name, default, descriptor).value
    except ParameterException as error:
        raise InputError(f'parameter {name}: {error.args[0]}') from error
