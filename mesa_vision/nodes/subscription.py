"""A subscription that follows its publishers' quality of service, and explains its silence."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from mesa_vision.nodes.parameters import declare

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

QUEUE = 5


class MatchedSubscription:
    """Reliable while every publisher is, and best effort otherwise.

    Neither fixed choice works: a best-effort reader loses most large images, and a reliable
    one hears nothing from a best-effort driver. With `latched`, a publisher's stored message
    is asked for too. Nothing is received before the first `refresh`.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        name: str,
        callback: Callable[[Any], None],
        group: CallbackGroup,
        *,
        latched: bool = False,
    ) -> None:
        self.topic: str = node.resolve_topic_name(name)
        self.publishers: list[Any] = []
        self.heard_at = -math.inf
        self._node, self._kind, self._name = node, kind, name
        self._callback, self._group, self._latched = callback, group, latched
        self._subscription: Any = None
        self._policies: tuple[Any, Any] | None = None
        override = f'qos_overrides.{self.topic}.subscription.reliability'
        if not node.has_parameter(override):  # Two cameras may share one camera_info.
            choices = ('auto', 'reliable', 'best_effort')
            declare(node, override, 'auto', "auto follows the topic's publishers.", choices=choices)
        self._reliability = node.get_parameter(override).value

    def refresh(self) -> None:
        """Look at the publishers, and subscribe anew if they need other policies."""
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = [publisher.qos_profile for publisher in self.publishers]
        reliability, durability = ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE
        if self._reliability != 'auto':
            reliability = ReliabilityPolicy[self._reliability.upper()]
        elif self._offers_best_effort():
            reliability = ReliabilityPolicy.BEST_EFFORT
        stored = {offer.durability for offer in offers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        if self._latched and stored:
            durability = DurabilityPolicy.TRANSIENT_LOCAL
        if self._policies == (reliability, durability):
            return
        self._policies = reliability, durability
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._node.create_subscription(
            self._kind,
            self._name,
            self._receive,
            QoSProfile(depth=QUEUE, reliability=reliability, durability=durability),
            callback_group=self._group,
            # The default would warn of the very mismatch that the next refresh mends.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=QoSOverridingOptions(
                [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH]
            ),
        )

    def deserted(self) -> bool:
        """Whether the topic has no publisher at this moment."""
        return not self.publishers and not self._node.count_publishers(self.topic)

    def why_silent(self) -> str:
        """The likely reason that nothing arrives."""
        if not self.publishers:
            return self._look_around()
        offered = self.publishers[0].topic_type
        if offered.rpartition('/')[2] != self._kind.__name__:
            return f'it carries {offered}, not {self._kind.__name__}; check image_transport'
        if self._offers_best_effort() and self._reliability == 'reliable':
            return 'its publisher is best effort, but qos_overrides asks for reliable'
        if self._policies and self._policies[0] == ReliabilityPolicy.BEST_EFFORT:
            return (
                'the camera has stopped, or best-effort delivery loses its large images '
                "(start the driver with this package's config/fastdds.xml)"
            )
        return 'its publisher sends nothing; the camera has stopped, or the bag is paused'

    def _look_around(self) -> str:
        images = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if {'sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage'} & set(types)
            and '/density' not in topic
            and self._node.count_publishers(topic)
        ]
        if f'{self.topic}/compressed' in images:
            return f'only {self.topic}/compressed is published; set image_transport:=compressed'
        if images:
            return f'nothing publishes it; the image topics are {", ".join(sorted(images)[:8])}'
        return 'nothing publishes it; is the driver running, with the same ROS_DOMAIN_ID?'

    def _offers_best_effort(self) -> bool:
        return any(
            publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            for publisher in self.publishers
        )

    def _receive(self, msg: Any) -> None:
        self.heard_at = time.monotonic()
        self._callback(msg)
