"""What the NAL units in a topic's H.264 or H.265 packets tell without being decoded."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

_START = b'\x00\x00\x01'
# The types of unit that hold a picture, a key frame, and parameter sets.
_TYPES = {
    'h264': (range(1, 6), range(5, 6), range(7, 9)),
    'hevc': (range(32), range(16, 24), range(32, 35)),
}
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 244)


class Content(NamedTuple):
    """What one packet holds. It is `damaged` too if a picture that it builds on never came."""

    picture: bool
    key: bool
    damaged: bool


class UnitReader:
    """Follows one stream. `parameters` are its latest parameter sets, which a decoder needs."""

    def __init__(self, codec: str) -> None:
        self.parameters = b''
        self._codec = codec
        self._number_bits = 0
        self._last_number: int | None = None

    def read(self, data: bytes) -> Content:
        """Take the next packet."""
        pictures, keys, parameters = _TYPES[self._codec]
        units = [(self._type(unit), unit) for unit in data.split(_START)[1:] if unit]
        for kind, unit in units:
            if kind == parameters[0]:
                self.parameters = _START + unit
                self._number_bits = _frame_number_bits(unit) if self._codec == 'h264' else 0
            elif kind in parameters and self.parameters and unit not in self.parameters:
                self.parameters += _START + unit
        slices = [unit for kind, unit in units if kind in pictures]
        key = any(kind in keys for kind, _ in units)
        gap = bool(slices) and self._follows_gap(slices[0]) and not key
        unreadable = not units  # It is taken for a damaged picture.
        return Content(bool(slices) or unreadable, key, gap or unreadable)

    def _type(self, unit: bytes) -> int:
        return unit[0] & 31 if self._codec == 'h264' else unit[0] >> 1 & 63

    def _follows_gap(self, unit: bytes) -> bool:
        """Whether H.264's frame_num skips a reference picture, which FFmpeg would make up."""
        if not self._number_bits:
            return False
        try:
            header = _Bits(unit)
            header.skip_numbers(3)
            number = header.take(self._number_bits)
        except ValueError:
            return True
        last, is_reference = self._last_number, unit[0] >> 5
        gap = last is not None and (number - last) % 2**self._number_bits > 1
        self._last_number = number if is_reference or gap else last
        return gap


def _frame_number_bits(unit: bytes) -> int:
    """The length of frame_num that an H.264 sequence parameter set gives, or 0 if unknown."""
    with suppress(ValueError):
        fields = _Bits(unit)
        profile = fields.take(24) >> 16
        fields.skip_numbers(1)
        if profile in _HIGH_PROFILES:
            if fields.number() == 3 and fields.take(1):  # Colour planes that are coded apart.
                return 0
            fields.skip_numbers(2)
            if fields.take(2) & 1:  # Scaling lists would follow.
                return 0
        return min(fields.number() + 4, 16)
    return 0


class _Bits:
    """The first fields of an H.264 unit. Reading past their end raises ValueError."""

    def __init__(self, unit: bytes) -> None:
        unescaped = unit[1:33].replace(b'\x00\x00\x03', b'\x00\x00')
        self._bits = ''.join(f'{byte:08b}' for byte in unescaped)

    def take(self, count: int) -> int:
        taken, self._bits = self._bits[:count], self._bits[count:]
        return int(taken, 2)

    def number(self) -> int:
        """An exponential Golomb code."""
        return self.take(2 * self._bits.index('1') + 1) - 1

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()
