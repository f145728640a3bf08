"""Declares ROS parameters, each with its description and range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rcl_interfaces.srv import SetParameters
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from mesa_vision.backbones.devices import DEVICES, use_device
from mesa_vision.errors import InputError

LONGEST_RESEND_NS = 4 * 10**9
"""DDS resends a request within 3 s. A larger step back comes from another machine's clock."""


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
        return _declare_real(node, name, default, description, between, settable)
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
    """Declare a number that replaces the model's own, and can be set while running."""
    return _declare_real(node, name, None, f"{description} Unset keeps the model's.", between, True)


def declare_list(node: Node, name: str, description: str) -> list[str]:
    """Declare a parameter that takes one text, or a list of them."""
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    value = _declare(node, name, '', descriptor)
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each != '']


def declare_device(node: Node) -> str:
    """Declare `device`, and make it that of the networks that this process builds."""
    name: str = declare(node, 'device', 'auto', 'Where networks run.', choices=DEVICES)
    use_device(name)
    return name


def checked_number(name: str, value: Any, between: tuple[float, float]) -> float:
    """Return a parameter's value as a float, if it is a number in the range."""
    low, high = between
    if type(value) not in (int, float) or not low <= value <= high:
        raise InputError(f'parameter {name} must be from {low:g} to {high:g}, not {value!r}')
    return float(value)


def let_the_last_request_win(node: Node) -> None:
    """Skip a request to set a parameter if one that was sent later has already set it.

    A new client's first request is often lost and resent, so another client's can overtake it.
    rclpy gives a request's time of sending only to `send_response`, so the work moves there.
    """
    service: Any = next(each for each in node.services if each.srv_type is SetParameters)
    apply, respond = service.callback, service.send_response
    last_sent: dict[str, int] = {}

    def set_one(parameter: Any, sent: int) -> Any:
        if 0 < last_sent.get(parameter.name, 0) - sent < LONGEST_RESEND_NS:
            return SetParametersResult(successful=True, reason='a later request has replaced it')
        request = SetParameters.Request(parameters=[parameter])
        (result,) = apply(request, SetParameters.Response()).results
        if result.successful:
            last_sent[parameter.name] = sent
        return result

    def answer(request: Any, header: Any) -> None:
        results = [set_one(each, header.source_timestamp) for each in request.parameters]
        respond(SetParameters.Response(results=results), header)

    service.callback, service.send_response = lambda request, _: request, answer


def _declare_real(
    node: Node,
    name: str,
    default: float | None,
    description: str,
    between: tuple[float, float],
    settable: bool,
) -> float | None:
    low, high = map(float, between)
    # Typed dynamically, because people write `timeout:=5` for 5.0.
    descriptor = ParameterDescriptor(
        description=description, read_only=not settable, dynamic_typing=True
    )
    descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    value = _declare(node, name, default, descriptor)
    return None if value is None else checked_number(name, value, between)


def _declare(node: Node, name: str, default: Any, descriptor: ParameterDescriptor) -> Any:
    try:
        return node.declare_parameter(name, default, descriptor).value
    except ParameterException as error:
        raise InputError(f'parameter {name}: {error.args[0]}') from error
