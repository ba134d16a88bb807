"""Time the model steps of `cnn_p` on a GPU: our layers on JAX, beside plain PyTorch.

    KERAS_BACKEND=jax XLA_PYTHON_CLIENT_PREALLOCATE=false python -m pipelines.bench_gpu

It needs no TensorFlow, so it leaves tf.data out. Batches wait on the device for both. Ours are
sorted by length and padded to the lengths that training uses.
"""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import keras
import numpy as np
import torch

from icdkeras import layers
from pipelines import torch_baseline
from pipelines.workload import BATCH_SIZE, CODES_PER_NOTE, MAX_TOKENS, VOCABULARY, make_notes

NUM_NOTES = 1024
LENGTHS = np.array([512, 1024, 1536, 2048, MAX_TOKENS])


def notes_a_second(
    step: Callable[[Any], Any], batches: Sequence[Any], wait: Callable[[Any], Any]
) -> float:
    """The best of three passes, after one that compiles."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        wait([step(batch) for batch in batches])
        times.append(time.perf_counter() - start)
    return NUM_NOTES / min(times[1:])


def ours(num_labels: int, shortlist: int) -> float:
    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    head = layers.LabelAttention(
        num_labels, query_dim=100, shortlist=shortlist, max_true_labels=CODES_PER_NOTE
    )
    model = layers.Coder(layers.ConvolutionalEncoder(VOCABULARY, 100, 100), head, dropout=0.5)
    optimizer = keras.optimizers.Adam(1e-4)
    optimizer.build(model.trainable_variables)
    groups = (model.trainable_variables, model.non_trainable_variables, optimizer.variables)
    state = [[variable.value for variable in group] for group in groups]

    def loss(trainable: list[Any], seeds: list[Any], batch: Any) -> tuple[Any, list[Any]]:
        values = list(zip(groups[0] + groups[1], trainable + seeds, strict=True))
        with keras.StatelessScope(values) as scope:
            value = model.training_loss(batch, batch["targets"]).mean()
        return value, [scope.get_current_value(seed) for seed in groups[1]]

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state: list[Any], batch: Any) -> tuple[list[Any], Any]:
        (value, seeds), gradients = jax.value_and_grad(loss, has_aux=True)(*state[:2], batch)
        trainable, slots = optimizer.stateless_apply(state[2], gradients, state[0])
        return [trainable, seeds, slots], value

    def step(batch: Any) -> Any:
        state[:], value = update(state, batch)
        return value

    notes, targets = make_notes(NUM_NOTES, num_labels)
    batches = []
    for rows in np.argsort([len(note) for note in notes]).reshape(-1, BATCH_SIZE):
        width = LENGTHS[LENGTHS.searchsorted(len(notes[rows[-1]]))]
        ids = np.array([np.pad(notes[row], (0, width - len(notes[row]))) for row in rows], "int32")
        batch = {"token_ids": ids, "padding_mask": ids > 0, "targets": targets[rows]}
        batches.append(jax.device_put(batch))
    return notes_a_second(step, batches, jax.block_until_ready)


@functools.cache
def theirs(num_labels: int, autocast: bool) -> float:
    model = torch_baseline.Baseline("cnn", VOCABULARY, num_labels).cuda()
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    batches = list(torch_baseline.batches(*make_notes(NUM_NOTES, num_labels), BATCH_SIZE, "cuda"))
    step = functools.partial(torch_baseline.train_step, model, optimizer, autocast=autocast)
    return notes_a_second(step, batches, lambda _: torch.cuda.synchronize())


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, JAX {jax.__version__}, PyTorch {torch.__version__}")
    print("| Labels | Shortlist | Ours, notes/s | PyTorch float32 | PyTorch autocast |")
    for num_labels, shortlist in ((50, 0), (8907, 0), (8907, 128)):
        speed = ours(num_labels, shortlist)
        others = (theirs(num_labels, autocast) for autocast in (False, True))
        cells = " | ".join(f"{other:,.0f} ({speed / other:.1f}x)" for other in others)
        print(f"| {num_labels:,} | {shortlist} | {speed:,.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
