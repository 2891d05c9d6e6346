"""A hash of everything that numba compiles into a function.

numba inlines or links a kernel's callees and freezes the globals that they read, whichever
modules those are in. The hash covers the loaded bytecode and not the source files, so it ignores
comments and is right even if a file changes while the process runs.
"""

import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

import llvmlite
import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

# These are identified by their versions, and their code is not traversed.
_LIBRARIES = frozenset({"builtins", "llvmlite", "math", "numba", "numpy"})
_VERSIONS = sys.version, llvmlite.__version__, numba.__version__, np.__version__


def compute_fingerprint(*values: object) -> str:
    """Return a hexadecimal hash of ``values`` and of all code and globals that they refer to."""
    tokens = _generate_tokens((_VERSIONS, values), (), set())
    return hashlib.sha256("\0".join(tokens).encode()).hexdigest()


def _generate_tokens(value: object, names: tuple[str, ...], visited: set[object]) -> Iterator[str]:
    """Describe ``value``. Of a module or a class, only the attributes in ``names`` count."""
    if isinstance(value, Dispatcher):
        value = value.py_func, value.targetoptions
    elif isinstance(value, dict):
        value = sorted(value.items())
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    # An intrinsic keeps its Python definition here.
    value = getattr(value, "_defn", value)

    if isinstance(value, tuple | list):
        yield f"{type(value).__name__} {len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _generate_tokens(item, names, visited)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_argcount}"
        yield from _generate_tokens(value.co_consts, names, visited)
    elif isinstance(value, FunctionType | ModuleType | type):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        yield f"{module} {value.__name__} {getattr(value, '_fields', '')}"
        if module.partition(".")[0] not in _LIBRARIES and (value, names) not in visited:
            visited.add((value, names))
            yield from _generate_member_tokens(value, names, visited)
    else:
        yield repr(value)


def _generate_member_tokens(
    owner: FunctionType | ModuleType | type, names: tuple[str, ...], visited: set[object]
) -> Iterator[str]:
    if not isinstance(owner, FunctionType):
        members = [vars(owner)[name] for name in names if name in vars(owner)]
    elif owner in visited:
        return
    else:
        visited.add(owner)
        code = owner.__code__
        names = tuple(_generate_names(code))
        constants = tuple(None if item is owner.__doc__ else item for item in code.co_consts)
        members = [code.replace(co_consts=constants), owner.__defaults__]
        members += [cell.cell_contents for cell in owner.__closure__ or ()]
        members += [owner.__globals__[name] for name in names if name in owner.__globals__]
    yield from _generate_tokens(members, names, visited)


def _generate_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that ``code`` and its nested functions use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _generate_names(constant)
