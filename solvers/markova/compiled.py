"""How the hot paths are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# A layer's kernels may call those of earlier layers.
LAYERS = ("model", "planning", "simulators", "learning")


# numba's int() keeps an unsigned integer unsigned, and mixing that with a signed one gives a float.
to_int = cast(Callable[[Any], int], np.int64)


def kernel(*, allocates: bool = False, reorders: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compiles a function to code that runs without the GIL and without bounds checks.

    Unless it `allocates`, arrays are not reference counted, which doubles the speed of tight loops. Such a kernel
    cannot create or return an array. One that `reorders` may sum in any order, and so with vector instructions.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract"} if reorders else False,
            forceinline=inline,
            _nrt=allocates,
        )(function)
        # numba reads the folder at this point only, so other users of numba keep theirs.
        theirs = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _cache_folder(function.__module__.split(".")[1])
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = theirs
        return cast(Function, dispatcher)

    return compile_lazily


@cache
def _cache_folder(layer: str) -> str:
    """A folder named after the source, since numba's cache misses changes to what a kernel calls."""
    package = Path(__file__).parent
    sources = [package / "compiled.py", package / "types.py"]
    for name in LAYERS[: LAYERS.index(layer) + 1]:
        sources += sorted((package / name).rglob("*.py"))
    digest = hashlib.sha256(b"checked" if numba.config.BOUNDSCHECK else b"")
    for source in sources:
        digest.update(source.read_bytes())
    return str(Path(numba.config.CACHE_DIR or user_cache_dir("markova"), f"{layer}-{digest.hexdigest()[:16]}"))
