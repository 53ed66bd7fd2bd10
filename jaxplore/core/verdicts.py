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
    """The speed of a moving pattern, in cells per update."""
    period: int = 0
    """The period in updates of a periodic pattern, or of a moving pattern's pulse; else 0."""
