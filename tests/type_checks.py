"""The type checker that jaxtyping applies to the package's annotations while the tests run."""

import beartype

_made = {}


def checked(stub):
    """`beartype`, once for each function, and only when that is first called.

    jaxtyping hands over a stub that has only a signature. For a function that is defined inside
    another it does so at every call of the outer one, which took a tenth of the tests' time.
    """
    key = stub.__module__, stub.__qualname__, stub.__code__, str(stub.__annotations__)

    def check(*arguments, **keywords):
        if key not in _made:
            _made[key] = beartype.beartype(stub)
        return _made[key](*arguments, **keywords)

    return check
