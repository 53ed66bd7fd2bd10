"""One call of a user's simulator. Worker processes import this, so it must not import JAX."""

import copy
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxplore.core.settings import one_line


class Task(NamedTuple):
    """The arguments of one call."""

    seed: int
    params: object


class Failure(NamedTuple):
    """A call that gave no outcome, and why."""

    message: str
    is_malformed: bool = False
    """Whether the call ended well, but gave something that cannot be an outcome."""


def attempt(simulate: Callable, task: Task) -> object:
    """What the simulator gives, or a `Failure`.

    NumPy's and Python's global generators are seeded for the call, and restored after it.
    """
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(task.seed)
    random.seed(task.seed)
    try:
        return copy.deepcopy(simulate(*task))  # it may use its arrays again
    except (Exception, SystemExit) as error:
        return Failure(one_line(error))
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
