"""Load an export as TF Serving does: through TensorFlow's C++ runtime, with XLA off.

Python's TensorFlow must not be in the same process, so `send` runs this file as a program.
"""

import ctypes as c
import importlib.util
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

STRING, TSTRING_SIZE = 7, 24
DTYPES = {1: np.float32, 3: np.int32, 9: np.int64, 10: np.bool_}


def send(export, requests):
    """Each request is (signature, inputs). Each reply is outputs by name, or an error's text."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs[0]
    calls = []
    for name, inputs in requests:
        signature = graph.signature_def[name]
        feeds = {signature.inputs[key].name: np.array(x, object) for key, x in inputs.items()}
        calls.append((feeds, {key: tensor.name for key, tensor in signature.outputs.items()}))
    process = subprocess.run(
        [sys.executable, "-P", __file__, export], input=pickle.dumps(calls), capture_output=True
    )
    assert process.returncode == 0, process.stderr.decode()
    return pickle.loads(process.stdout)


class Port(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


class Runtime:
    def __init__(self, export):
        tensorflow, text = (
            Path(importlib.util.find_spec(name).origin).parent
            for name in ("tensorflow", "tensorflow_text")
        )
        self.libraries = [
            c.CDLL(str(tensorflow / f"libtensorflow_{name}.so.2"), c.RTLD_GLOBAL)
            for name in ("framework", "cc")
        ]
        self.libraries[1]._ZN10tensorflow21DisableXlaCompilationEv()
        self.status = self.call("NewStatus")
        for name in ("regex_split_ops", "normalize_ops"):
            self.checked("LoadLibrary", bytes(text / "python" / "ops" / f"_{name}.so"))
        self.graph, tags = self.call("NewGraph"), (c.c_char_p * 1)(b"serve")
        options = self.call("NewSessionOptions")
        self.session = self.checked(
            "LoadSessionFromSavedModel", options, None, export.encode(), tags, 1, self.graph, None
        )

    def call(self, name, *arguments, returns=c.c_void_p):
        function = getattr(self.libraries[1], f"TF_{name}")
        function.restype = returns
        result = function(*arguments)
        return c.c_void_p(result) if returns is c.c_void_p else result

    def checked(self, name, *arguments):
        result = self.call(name, *arguments, self.status)
        if self.call("GetCode", self.status, returns=c.c_int):
            raise RuntimeError(self.call("Message", self.status, returns=c.c_char_p).decode())
        return result

    def run(self, feeds, fetches):
        inputs = (c.c_void_p * len(feeds))(*map(self.tensor, feeds.values()))
        outputs = (c.c_void_p * len(fetches))()
        fed, fetched = self.ports(feeds), self.ports(fetches.values())
        try:
            self.checked(
                *("SessionRun", self.session, None, fed, inputs, len(inputs)),
                *(fetched, outputs, len(outputs), None, 0, None),
            )
        except RuntimeError as error:
            return str(error)
        return {key: self.array(c.c_void_p(x)) for key, x in zip(fetches, outputs, strict=True)}

    def ports(self, names):
        ports = [
            Port(self.call("GraphOperationByName", self.graph, operation.encode()), int(index))
            for operation, index in (name.split(":") for name in names)
        ]
        return (Port * len(ports))(*ports)

    def tensor(self, strings):
        shape, size = (c.c_int64 * strings.ndim)(*strings.shape), strings.size * TSTRING_SIZE
        tensor = self.call("AllocateTensor", STRING, shape, strings.ndim, c.c_size_t(size))
        for cell, value in zip(self.cells(tensor, strings.size), strings.flat, strict=True):
            self.call("StringInit", cell)
            self.call("StringCopy", cell, value, c.c_size_t(len(value)))
        return tensor

    def cells(self, tensor, count):
        first = self.call("TensorData", tensor).value
        return [c.c_void_p(first + index * TSTRING_SIZE) for index in range(count)]

    def array(self, tensor):
        rank = self.call("NumDims", tensor, returns=c.c_int)
        shape = [self.call("Dim", tensor, axis, returns=c.c_int64) for axis in range(rank)]
        dtype = self.call("TensorType", tensor, returns=c.c_int)
        if dtype != STRING:
            data = self.read("TensorData", "TensorByteSize", tensor)
            return np.frombuffer(data, DTYPES[dtype]).reshape(shape)
        cells = self.cells(tensor, int(np.prod(shape)))
        strings = [self.read("StringGetDataPointer", "StringGetSize", cell) for cell in cells]
        return np.array(strings, object).reshape(shape)

    def read(self, address, size, owner):
        return c.string_at(self.call(address, owner), self.call(size, owner, returns=c.c_size_t))


if __name__ == "__main__":
    runtime = Runtime(sys.argv[1])
    replies = [runtime.run(*call) for call in pickle.load(sys.stdin.buffer)]
    pickle.dump(replies, sys.stdout.buffer)
