"""Goal spaces from vision transformers that others have trained."""

from jaxplore.spaces.pretrained.space import Pretrained

__all__ = ["Pretrained"]
