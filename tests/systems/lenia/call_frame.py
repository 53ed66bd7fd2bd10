"""As much of XLA's call frame as a test needs to play XLA's part in asking for a version."""

from ctypes import POINTER, Structure, c_int, c_size_t, c_void_p

ASKS_FOR_THE_VERSION = 1


def _struct(**fields):
    return type("Struct", (Structure,), {"_fields_": [("size", c_size_t), *fields.items()]})


_Version = _struct(next=c_void_p, major=c_int, minor=c_int)
_Extension = _struct(kind=c_int, next=c_void_p, metadata=POINTER(_struct(version=_Version)))
Frame = _struct(
    extension=POINTER(_Extension), api=POINTER(_struct(next=c_void_p, version=_Version))
)
