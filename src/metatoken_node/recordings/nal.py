"""What the headers of an H.264 or H.265 stream say, where FFmpeg keeps it to itself.

Clauses are those of ITU-T H.264. Units follow start codes, as in its Annex B.
"""

import re
from contextlib import suppress
from typing import NamedTuple

_UNIT = re.compile(b"\0\0\1(?=(.{1,400}))", re.DOTALL)
_IDR, _SEQUENCE_SET, _RECOVERY_POINT = 5, 7, b"\x06\x06"
_PLAIN_PROFILES = (66, 77, 88)


class Traits(NamedTuple):
    has_picture: bool
    is_entry: bool
    """Whether decoding can start here."""
    follows_gap: bool = False


def hevc_traits(packet: bytes) -> Traits:
    """Its decoder notices a missing picture by itself."""
    kinds = [unit[0] >> 1 & 63 for unit in _UNIT.findall(packet)]
    return Traits(any(each < 32 for each in kinds), any(16 <= each <= 23 for each in kinds))


class H264Headers:
    """FFmpeg fills a gap in `frame_num` with an older picture, and reports nothing."""

    def __init__(self) -> None:
        self._number_bits = 0
        self._reference: int | None = None

    def traits(self, packet: bytes) -> Traits:
        is_entry = False
        for unit in _UNIT.findall(packet):
            kind, follows_gap = unit[0] & 31, False
            is_entry |= kind in (_IDR, _SEQUENCE_SET) or unit.startswith(_RECOVERY_POINT)
            with suppress(ValueError):  # The decoder will refuse it.
                if kind == _SEQUENCE_SET:
                    self._number_bits = _frame_number_bits(_Bits(unit))
                elif kind <= _IDR and self._number_bits:
                    follows_gap = self._follows_gap(unit) and kind != _IDR
            if 1 <= kind <= _IDR:
                return Traits(True, is_entry, follows_gap)
        return Traits(False, is_entry)

    def _follows_gap(self, unit: bytes) -> bool:
        """Clauses 7.3.3 and 7.4.3."""
        bits = _Bits(unit)
        for _ in range(3):
            bits.golomb()
        number, last = bits.take(self._number_bits), self._reference
        if unit[0] >> 5:
            self._reference = number
        return last is not None and (number - last) % 2**self._number_bits > 1


class _Bits:
    def __init__(self, unit: bytes) -> None:
        self._left = "".join(f"{byte:08b}" for byte in unit[1:].replace(b"\0\0\3", b"\0\0"))

    def take(self, count: int) -> int:
        taken, self._left = self._left[:count], self._left[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.take(2 * self._left.index("1") + 1) - 1


def _frame_number_bits(bits: _Bits) -> int:
    """Clause 7.3.2.1.1, or 0 where scaling lists come first, which cameras do not send."""
    profile = bits.take(24) >> 16
    bits.golomb()
    if profile not in _PLAIN_PROFILES:
        has_planes = bits.golomb() == 3 and bits.take(1)
        bits.golomb()
        bits.golomb()
        if bits.take(2) & 1 or has_planes:
            return 0
    return min(bits.golomb() + 4, 16)
