"""Array types, and the decorators that turn annotated functions into numba kernels.

A kernel's annotations are its numba signature. It is therefore compiled, or loaded from the
cache, when its module is imported: never in the middle of a run, and in the same order on every
rank, which is what keeps numba's lock-free cache safe.

A cached kernel serves until its module changes, or a helper or a number that the module imports.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
import numpy.ma  # or numba imports it in the middle of a run, at the first call of a kernel
from numba.core import cgutils
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys
from numba.extending import intrinsic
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


@cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _sources(module: dict[str, Any]) -> set[bytes]:
    """All that can be compiled into a module's kernels: files, and numbers that may be imported."""
    sources, lenders = {_file_digest(module["__file__"])}, {}
    for name, value in module.items():
        if isinstance(value, Dispatcher | _Intrinsic):
            lenders[value.__module__] = inspect.unwrap(value).__globals__
        elif name.isupper() and isinstance(value, int | float | np.number):
            sources.add(f"{name}={value}".encode())
    lenders.pop(module["__name__"], None)
    return sources.union(*map(_sources, lenders.values()))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache sets up the whole compiler before it loads anything, which takes a quarter
    of a second. Compiled code needs only the runtime; on a miss, the compiler sets itself up.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # numba watches the kernel's own file alone. It also renews an index before the code that
        # it points to, which another rank could load in between. So the stamp is in the name.
        stamp = hashlib.sha256(b"".join(sorted(_sources(function.__globals__)))).hexdigest()[:16]
        name = f"{self._impl.filename_base}-{stamp}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)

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
    """A function that only kernels call. It is inlined into them."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy")(function))


def prefetcher(*, for_writing: bool = False, keep: bool = True) -> Any:
    """A kernel's call (array, index) that starts loading array[index]. No index can fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        locality, is_data = 3 if keep else 0, 1
        operands = [address, *map(cgutils.int32_t, (int(for_writing), locality, is_data))]
        kind = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [each.type for each in operands])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), operands)

    return intrinsic(lambda _, array, index: (numba.void(array, numba.uint64), generate))
