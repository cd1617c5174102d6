"""An instance of Ray that is this process's alone, and asks nothing of any other host."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

_ENVIRONMENT = {
    # Any user of the machine can reach loopback, and Ray runs whatever it is sent.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # Ray's coming default; it warns about the old one
    # One thread an actor rounds as the local engine does.
    **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
}


@contextmanager
def private_ray(cores: int) -> Iterator[ModuleType]:
    """Start Ray, and yield its module. It reads its switches when it is first imported."""
    switches = _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, switches, HOME=home):
        # Without this file Ray asks the cloud providers' metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        import ray

        try:
            ray.init(
                address="local",
                num_cpus=cores,
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
            yield ray
        finally:
            ray.shutdown()
