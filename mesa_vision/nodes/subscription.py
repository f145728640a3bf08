"""A subscription that follows its publishers' quality of service."""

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

QUEUE = 10
"""Room for the images that DDS delivers at once after it has resent a lost fragment."""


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
        self.kind = kind
        self.lost, self.lost_at = 0, -math.inf
        """How many messages the middleware has reported lost, and when it last did."""
        self._node, self._name = node, name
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
        elif self.offers_best_effort():
            reliability = ReliabilityPolicy.BEST_EFFORT
        stored = {offer.durability for offer in offers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        if self._latched and stored:
            durability = DurabilityPolicy.TRANSIENT_LOCAL
        if self._policies == (reliability, durability):
            return
        self._unsubscribe()
        self._policies = reliability, durability
        self._subscription = self._node.create_subscription(
            self.kind,
            self._name,
            self._receive,
            QoSProfile(depth=QUEUE, reliability=reliability, durability=durability),
            callback_group=self._group,
            # The default callback would warn of a mismatch that the next refresh mends.
            event_callbacks=SubscriptionEventCallbacks(
                message_lost=self._on_loss, use_default_callbacks=False
            ),
            qos_overriding_options=QoSOverridingOptions(
                [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH]
            ),
        )

    def close(self) -> None:
        """Unsubscribe until the next `refresh`."""
        self._unsubscribe()
        self.publishers = []

    @property
    def best_effort(self) -> bool:
        """Whether the subscription is best effort at this moment."""
        return self._policies is not None and self._policies[0] == ReliabilityPolicy.BEST_EFFORT

    def unpublished(self) -> bool:
        """Whether the topic has no publisher at this moment."""
        return not self.publishers and not self._node.count_publishers(self.topic)

    def offers_best_effort(self) -> bool:
        """Whether any publisher is best effort."""
        return any(
            publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            for publisher in self.publishers
        )

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._policies = None

    def _on_loss(self, event: Any) -> None:
        if self.heard_at > -math.inf or self.best_effort:  # Else they were sent before we came.
            self.lost += event.total_count_change
            self.lost_at = time.monotonic()

    def _receive(self, msg: Any) -> None:
        self.heard_at = time.monotonic()
        self._callback(msg)
