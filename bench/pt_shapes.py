"""Makes other shapes of Intel PT trace from a recording that has no timing packets."""

from typing import Iterator

PSB = b'\x02\x82' * 8
TIP, TIP_PGE, TIP_PGD, FUP = 0x0d, 0x11, 0x01, 0x1d
IP_SIZES = {0: 0, 1: 2, 2: 4, 3: 6, 4: 6, 6: 8}  # by the top three bits
SIGNED_48 = 3
EXTENDED_SIZES = {0x82: 16, 0x23: 2, 0xf3: 2, 0xa3: 8, 0x43: 8, 0xc8: 7, 0x03: 4}
# The end of PSB+ in a virtual machine: PIP, VMCS, CBR and PSBEND, with a CPU's padding.
STATUS = (b'\x02\x43\x01\x10\0\0\0\0' + bytes(8) + b'\x02\xc8\x01\0\0\0\0' + bytes(3) +
          b'\x02\x03\x20\0\x02\x23')


def packets(trace: bytes) -> Iterator[tuple[int, bytes]]:
    """Each with its opcode if it has an IP, or else 0."""
    at = 0
    while at < len(trace):
        first, opcode, size = trace[at], 0, 1
        if first & 0x1f in (TIP, TIP_PGE, TIP_PGD, FUP):
            opcode, size = first & 0x1f, 1 + IP_SIZES[first >> 5]
        elif first == 0x02:
            size = EXTENDED_SIZES[trace[at + 1]]
        elif first & 1:
            size = 2  # MODE
        yield opcode, trace[at:at + size]
        at += size


def psb_plus(offset: int, position: bytes) -> bytes:
    """Padded to 16 bytes. Without a position, tracing is off."""
    fup = b'\x99\x01' + bytes([FUP | SIGNED_48 << 5]) + position if position else b''
    whole = PSB + b'\x99\x20' + fup + bytes(4) + STATUS
    return whole + bytes(-(offset + len(whole)) % 16)


def with_psb_every(period: int, trace: bytes) -> bytes:
    """On average. A PSB goes before or after a TIP.PGE, where the packets tell the position."""
    made, count = bytearray(), 0
    for _, packet in packets(trace):
        count += packet == PSB
        is_due = packet[0] == TIP_PGE | SIGNED_48 << 5 and len(made) >= count * period
        if is_due and count % 2:
            made += psb_plus(len(made), b'') + b'\x99\x01'
        made += packet
        if is_due and not count % 2:
            made += psb_plus(len(made), packet[1:])
        count += is_due
    return bytes(made)


def exits(trace: bytes) -> int:
    return sum(opcode == TIP_PGD for opcode, _ in packets(trace))


def part_with_exits(size: int, wanted: int, trace: bytes) -> bytes:
    """Of the runs of whole PSB periods that have about that size, the nearest in exits."""
    periods = [PSB + period for period in trace.split(PSB)[1:]]
    counts, length = [exits(period) for period in periods], size * len(periods) // len(trace)
    first = min(range(len(periods) - length),
                key=lambda start: abs(sum(counts[start:start + length]) - wanted))
    part = list(packets(b''.join(periods[first:first + length])))
    while part[-1][0] != TIP_PGD:  # libxdc needs tracing to end
        part.pop()
    return b''.join(packet for _, packet in part)
