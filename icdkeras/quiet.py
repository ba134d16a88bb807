"""Start a process of ours: without TensorFlow's chatter, and with less collecting of garbage."""

import gc
import logging
import os
import sys


def collect_seldom() -> None:
    """A graph or a dictionary is millions of objects. Visiting them less often saves seconds."""
    gc.set_threshold(100_000, 20, 20)


def import_tensorflow() -> None:
    """Its libraries print banners as they load, before any log level applies."""
    collect_seldom()
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3" or "tensorflow" in sys.modules:
        return
    terminal = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import tensorflow
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
    tensorflow.get_logger().setLevel("ERROR")


def start_quietly(level: int) -> None:
    """Prepare a process that works for another, whose messages are shown from `level` up."""
    import_tensorflow()
    logger = logging.getLogger("icdkeras")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(level)
