"""What triage says of a discovery, as a run's folder keeps it."""

from typing import NamedTuple

BOUNDED = "still", "periodic", "moving", "restless"
FATES = *BOUNDED, "spreading", "dying"
BY_FATE = "bounded", *FATES


class Verdict(NamedTuple):
    """What a pattern does in the end."""

    fate: str
    """`still`, `periodic`, `moving` or `restless` if bounded; else `spreading` or `dying`."""
    speed: float = 0.0
    """Of one that is moving, in cells an update."""
    period: int = 0
    """In updates: of one that is periodic, or of a moving one's pulse; else 0."""
