"""The requests that TF Serving replays before it takes traffic.

They are `PredictionLog` messages. The package that defines those pins its own TensorFlow, so the
four fields needed are encoded here.
"""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")


def write_warmup(export: Path, requests: Mapping[str, Mapping[str, tf.Tensor]]) -> None:
    """`requests` holds each signature's inputs."""
    (export / WARMUP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(export / WARMUP)) as writer:
        for signature, inputs in requests.items():
            request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
            for name, tensor in inputs.items():
                value = tf.make_tensor_proto(tensor).SerializeToString()
                request += _field(2, _field(1, name.encode()) + _field(2, value))  # inputs[name]
            writer.write(_field(6, _field(1, request)))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    length, header = len(payload), bytearray([number << 3 | 2])
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + payload
