import functools

import keras


@functools.cache
def on_cpu() -> bool:
    """Whether the backend has no accelerator."""
    return keras.distribution.list_devices()[0].startswith("cpu")
