"""Fits a process to the machine or container it runs in. This comes before the solvers are imported."""

import os
import shutil
from pathlib import Path

from filelock import FileLock
from joblib import cpu_count
from threadpoolctl import threadpool_limits


def follow_cpu_quota() -> None:
    """Limits BLAS and Arrow to the container's cores. They would start a thread for each of the host's."""
    if (cores := cpu_count()) < (os.cpu_count() or 1) and "OMP_NUM_THREADS" not in os.environ:
        os.environ["OMP_NUM_THREADS"] = str(cores)
        threadpool_limits(cores)  # for those that are loaded already


def replace_read_only_folders(data_dir: Path) -> None:
    """Puts caches and temporary files in the data folder, where their usual folders cannot be written.

    HOME itself stays, since libpq looks there for passwords and certificates.
    """
    usual = {"XDG_CACHE_HOME": "~", "XDG_CONFIG_HOME": "~", "TMPDIR": "/tmp"}
    for name, folder in usual.items():
        if not (os.environ.get(name) or os.access(os.path.expanduser(folder), os.W_OK)):
            (cache := data_dir.absolute() / "cache").mkdir(exist_ok=True)
            os.environ[name] = str(cache)


def adopt_kernels(built: Path, data_dir: Path) -> None:
    """Copies built kernels to the data folder, since numba reads only a cache that it can write."""
    cache, arriving = data_dir / "kernels", data_dir / "kernels" / "arriving"
    with FileLock(data_dir / "locks" / "adopting"):
        for layer in built.iterdir():
            if not (cache / layer.name).exists():
                shutil.copytree(layer, arriving, dirs_exist_ok=True)
                arriving.rename(cache / layer.name)
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
