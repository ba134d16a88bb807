"""Take the repeated and the unused steps out of a SavedModel's functions.

Tracing writes a new constant for each use of a number, and repeats any step that two parts of a
model both need. A server copies and prepares every step at a signature's first request.
"""

import copy
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

GRAPH, FINGERPRINT = "saved_model.pb", "fingerprint.pb"
FEWEST_STEPS = 1500  # a smaller function gains little, and keeps the names that errors give


def slim(export: Path) -> None:
    """Rewrite the graph in `export`. Each function keeps its inputs, outputs and side effects."""
    saved = SavedModel.FromString((export / GRAPH).read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        if len(function.node_def) >= FEWEST_STEPS:
            _slim_function(function)
    (export / GRAPH).write_bytes(saved.SerializeToString(deterministic=True))
    (export / FINGERPRINT).unlink()  # it is optional, and was that of the other graph


def _slim_function(function: FunctionDef) -> None:
    _merge_twins(function)
    needed = _needed(function)
    kept = [copy.deepcopy(node) for node in function.node_def if node.name in needed]
    del function.node_def[:]
    function.node_def.extend(kept)
    _shorten(function)


def _shorten(function: FunctionDef) -> None:
    """Long names, and shapes that can be worked out again, are half of what is copied."""
    fixed = set(function.control_ret.values())
    names = {x.name: f"N{n:x}" for n, x in enumerate(function.node_def) if x.name not in fixed}
    for node in function.node_def:
        node.name = names.get(node.name, node.name)
        node.attr.pop("_output_shapes", None)
        node.ClearField("experimental_debug_info")
    _redirect(function, names)


def _redirect(function: FunctionDef, names: Mapping[str, str]) -> None:
    for node in function.node_def:
        node.input[:] = [_renamed(tensor, names) for tensor in node.input]
    for output in list(function.ret):
        function.ret[output] = _renamed(function.ret[output], names)


def _renamed(tensor: str, names: Mapping[str, str]) -> str:
    name = _producer(tensor)
    return tensor.replace(name, names[name], 1) if name in names else tensor


def _merge_twins(function: FunctionDef) -> None:
    """Have all that reads a step read the first one with the same op, inputs and attributes."""
    firsts: dict[tuple[object, ...], str] = {}
    twins: dict[str, str] = {}

    for node in function.node_def:  # they are in the order in which they were traced
        if _is_pure(node.op) and node.name not in function.control_ret.values():
            inputs = tuple(_renamed(tensor, twins) for tensor in node.input)
            settings = {(k, x.SerializeToString(deterministic=True)) for k, x in node.attr.items()}
            key = (node.op, node.device, inputs, frozenset(settings))
            if (first := firsts.setdefault(key, node.name)) != node.name:
                twins[node.name] = first
    _redirect(function, twins)


def _needed(function: FunctionDef) -> set[str]:
    inputs = {node.name: list(node.input) for node in function.node_def}
    effects = (node.name for node in function.node_def if not _is_pure(node.op))
    waiting, needed = [*function.ret.values(), *function.control_ret.values(), *effects], set()
    while waiting:
        if (name := _producer(waiting.pop())) not in needed:
            needed.add(name)
            waiting += inputs.get(name, ())
    return needed


def _producer(tensor: str) -> str:
    """A step reads "name:output:0", or only waits for "^name"."""
    return tensor.removeprefix("^").partition(":")[0]


@cache
def _is_pure(op: str) -> bool:
    definition = op_def_registry.get(op)
    return definition is not None and not definition.is_stateful
