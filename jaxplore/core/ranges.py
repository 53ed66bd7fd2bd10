"""The setting `ranges`, which fixes or narrows some of a system's parameters."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from jaxplore.core.settings import JaxploreError

Bounds = dict[str, tuple[float, float]]

MEANING = "fix parameters, or give their ranges: NAME=VALUE,NAME=LOW:HIGH"


def as_text(ranges: Any) -> str:
    """Format a mapping from names to numbers or pairs as the text that the flag takes."""
    if isinstance(ranges, str):
        return ranges
    if not isinstance(ranges, Mapping):
        raise JaxploreError(f"ranges must be a dict from names to ranges, not {ranges!r:.60}")

    def words(name: Any, given: Any) -> str:
        ends = list(given) if isinstance(given, list | tuple) and len(given) == 2 else [given]
        if not all(isinstance(end, numbers.Real) and not isinstance(end, bool) for end in ends):
            raise JaxploreError(
                f"the range of {name} must be a number or (low, high), not {given!r:.60}"
            )
        return f"{name}=" + ":".join(f"{end:.9g}" for end in dict.fromkeys(map(float, ends)))

    return ",".join(words(name, given) for name, given in ranges.items())


def parsed(ranges: Any, limits: Mapping[str, Any], symbols: Mapping[str, str] = {}) -> Bounds:
    """Parse the low and the high end of each parameter that is named, in the order of `limits`.

    Args:
        limits: by name, the bounds that a range must lie within.
        symbols: other names, each with the one that it stands for.
    """
    found: Bounds = {}
    for entry in filter(str.strip, as_text(ranges).split(",")):
        word, _, ends = (part.strip() for part in entry.partition("="))
        try:
            low, high = map(float, ends.split(":") if ":" in ends else (ends, ends))
        except ValueError:
            raise JaxploreError(
                f"a range must be NAME=VALUE or NAME=LOW:HIGH, not {entry.strip()!r:.60}"
            ) from None
        if (name := symbols.get(word, word.replace("-", "_"))) not in limits:
            raise JaxploreError(f"ranges can name {', '.join(limits)}, but not {word!r:.60}")
        if name in found:
            raise JaxploreError(f"ranges names {name} twice")
        if low > high:
            raise JaxploreError(f"the range of {name} is empty: {low:g} is above {high:g}")
        least, most = limits[name]
        if not (least <= low and high <= most and math.isfinite(high - low)):
            raise JaxploreError(f"the range of {name} must lie from {least:g} to {most:g}")
        found[name] = low, high
    return {name: found[name] for name in limits if name in found}
