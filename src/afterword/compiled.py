"""The decorators for Numba code, its cache, and the few things that Numba cannot say by itself."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]  # a structured array
Record: TypeAlias = Any  # one of its elements: a reference, so assigning to a field writes to the array

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=NDArray[Any])

# Without reference counting a call that passes tuples of arrays costs 1 ns, not 160. The price is that
# compiled code cannot allocate, so callers pass every buffer in.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

HASH_FACTOR = 0x2545F4914F6CDD1D  # a key times this has well-mixed high bits

_purposes: dict[object, str] = {}


def hot(function: Function) -> Function:
    """Compile a function that only compiled code calls, and inline it there."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def apart(function: Function) -> Function:
    """The same without inlining, for a seldom-used branch that would bloat its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(purpose: str) -> Callable[[Function], Function]:
    """Compile an entry point that runs without the GIL. `purpose` names it while it compiles."""

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
        _purposes[dispatcher] = purpose
        # Numba reads this global here, once; other libraries' kernels keep their own folders.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            pass  # nowhere is writable, so each process compiles for itself
        finally:
            numba.config.CACHE_DIR = theirs
        return cast(Function, dispatcher)

    return decorate


@functools.cache
def _cache_folder() -> Path:
    """Numba misses edits to a callee in another file, so the folder is keyed on all compiled sources."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"@hot" in source or b"@kernel" in source:
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_path("afterword")
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._said: set[str] = set()

    def on_start(self, started: Any) -> None:
        purpose = _purposes.get(started.data["dispatcher"])
        if purpose and purpose not in self._said:
            self._said.add(purpose)
            logging.getLogger("afterword").warning("Compiling %s. This happens once per install.", purpose)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def read_only(array: Array) -> Array:
    """Numba compiles apart for writable arrays, so model arrays are always passed like mapped ones."""
    array.flags.writeable = False
    return array


@hot
def index(value: Any) -> int:
    """Widen to a signed 64-bit integer. Numba turns sums of signed and unsigned ones into floats."""
    return int(np.int64(value))


@hot
def item(array: NDArray[Any], place: int) -> Any:
    """`array[place]`, without Numba's test for a place that counts from the end."""
    return array[np.uint64(place)]


@intrinsic  # type: ignore[untyped-decorator]
def array_at(_: Any, address: Any, length: Any, like: Any) -> Any:
    """View memory as a flat array with the elements of `like`. The caller keeps the memory alive."""
    kind = types.Array(like.dtype, 1, "C", readonly=True)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(types.intp, types.intp, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(_: Any, data: Any, offset: Any) -> Any:
    """Read a 64-bit integer at any offset of a byte array. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.int64(data, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(_: Any, bits: Any) -> Any:
    """Count the zeros below the lowest set bit of a 64-bit integer: 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the CPU's cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep close, data
        return context.get_dummy_value()

    return types.void(array, types.intp), generate
