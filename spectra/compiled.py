"""Array types, and the decorators that turn annotated functions into numba kernels.

A kernel's annotations are its numba signature. It is therefore compiled, or loaded from the
cache, when its module is imported: never in the middle of a run, and in the same order on every
rank, which is what keeps numba's lock-free cache safe.

The cache does not notice an edit to a helper in another file, so kernels that call each other
share a module.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import NoneType
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
import numpy.ma  # or numba imports it in the middle of a run, at the first call of a kernel
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Flags: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Indices: TypeAlias = NDArray[np.uint32]  # unsigned, so numba adds no test for negative indices
Hashes: TypeAlias = NDArray[np.uint64]
Longs: TypeAlias = NDArray[np.int64]
Singles: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Reals: TypeAlias = NDArray[np.floating[Any]]  # the kernel is compiled for both precisions
Array: TypeAlias = NDArray[Any]

_T = TypeVar("_T")
Out: TypeAlias = Annotated[_T, "written"]  # arrays without this mark are read-only

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_ELEMENTS = {
    Flags: np.bool_,
    Bytes: np.uint8,
    Indices: np.uint32,
    Hashes: np.uint64,
    Longs: np.int64,
    Singles: np.float32,
    Doubles: np.float64,
}


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache sets up the whole compiler before it loads anything, which takes a quarter
    of a second. Compiled code needs only the runtime; on a miss, the compiler sets itself up.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _numba_type(annotation: Any, precision: type, with_optional: bool) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if NoneType in get_args(annotation):
        present = _numba_type(get_args(annotation)[0], precision, with_optional)
        return present if with_optional else numba.none
    written = get_origin(annotation) is Annotated
    array = get_args(annotation)[0] if written else annotation
    element = precision if array == Reals else _ELEMENTS[array]
    return numba.types.Array(numba.from_dtype(element), 1, "C", readonly=not written)


def _compile(function: _Function, **options: Any) -> _Function:
    annotations = [each.annotation for each in inspect.signature(function).parameters.values()]
    signatures = dict.fromkeys(
        tuple(_numba_type(annotation, precision, with_optional) for annotation in annotations)
        for precision in (np.float64, np.float32)
        for with_optional in (False, True)
    )
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    with suppress(RuntimeError):  # no folder is writable, so every run compiles
        dispatcher._cache = _QuickCache(function)
    for signature in signatures:
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return cast(_Function, dispatcher)


def kernel(function: _Function) -> _Function:
    """Compile a function of scalars and contiguous one-dimensional arrays.

    Arrays annotated `| None` are all given or all None, and each case is compiled on its own.
    """
    return _compile(function)


def reducing_kernel(function: _Function) -> _Function:
    """A kernel whose floating-point sums may be reordered, so that they run in SIMD lanes."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def helper(function: _Function) -> _Function:
    """A function that only the kernels of its module call. It is inlined into them."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy")(function))
