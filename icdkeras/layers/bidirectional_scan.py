"""What a Keras `Bidirectional` GRU or LSTM computes, faster where there is no cuDNN.

The inputs of all steps are projected in one product before the loop, and both directions take
their steps together.
"""

import keras
from keras import ops

from icdkeras.layers.masking import Tensor, take_by_note

State = tuple[Tensor, ...]


def bidirectional_scan(
    layer: keras.layers.Bidirectional, inputs: Tensor, padding_mask: Tensor
) -> Tensor:
    """(batch, tokens, features), padded on the right, to (batch, tokens, 2 * units)."""
    cells = (layer.forward_layer.cell, layer.backward_layer.cell)
    kernel, recurrent_kernel, bias = (
        ops.cast(ops.concatenate([getattr(cell, name)[None] for cell in cells]), inputs.dtype)
        for name in ("kernel", "recurrent_kernel", "bias")
    )
    is_gru = isinstance(cells[0], keras.layers.GRUCell)
    input_bias, recurrent_bias = (bias[:, 0], bias[:, 1:]) if is_gru else (bias, None)
    projected = [
        ops.matmul(ops.swapaxes(sequence, 0, 1), kernel[index]) + input_bias[index]
        for index, sequence in enumerate((inputs, _reversed(inputs, padding_mask)))
    ]

    def step(state: State, projected: Tensor) -> tuple[State, State]:
        recurrent = ops.matmul(state[0], recurrent_kernel)
        if is_gru:
            state = _gru(projected, recurrent + recurrent_bias, *state)
        else:
            state = _lstm(projected + recurrent, state[1])
        return state, state

    zeros = ops.zeros((2, ops.shape(inputs)[0], cells[0].units), inputs.dtype)
    _, states = ops.scan(step, (zeros,) * (1 if is_gru else 2), ops.stack(projected, axis=1))
    forward, backward = ops.unstack(ops.transpose(states[0], (1, 2, 0, 3)), 2)
    return ops.concatenate([forward, _reversed(backward, padding_mask)], axis=-1)


def _reversed(sequence: Tensor, padding_mask: Tensor) -> Tensor:
    """Each note back to front, with its padding still at the end, where no step depends on it."""
    places = ops.arange(ops.shape(padding_mask)[1])
    lengths = ops.sum(ops.cast(padding_mask, "int32"), axis=1, keepdims=True)
    return take_by_note(sequence, ops.where(padding_mask, lengths - 1 - places, places))


def _gru(projected: Tensor, recurrent: Tensor, hidden: Tensor) -> State:
    x_update, x_reset, x_new = ops.split(projected, 3, axis=-1)
    h_update, h_reset, h_new = ops.split(recurrent, 3, axis=-1)
    new = ops.tanh(x_new + ops.sigmoid(x_reset + h_reset) * h_new)
    return (new + ops.sigmoid(x_update + h_update) * (hidden - new),)


def _lstm(gates: Tensor, memory: Tensor) -> State:
    write, keep, new, show = ops.split(gates, 4, axis=-1)
    memory = ops.sigmoid(keep) * memory + ops.sigmoid(write) * ops.tanh(new)
    return ops.sigmoid(show) * ops.tanh(memory), memory
