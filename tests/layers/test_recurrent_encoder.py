import numpy as np
import pytest

from icdkeras.layers import RecurrentEncoder, recurrent_encoder


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_scan_gives_the_states_of_keras_own_layers(cell, monkeypatch, recwarn):
    generator = np.random.default_rng(0)
    encoder = RecurrentEncoder(20, 5, units=4, cell=cell)
    encoder.build((None, None))
    for weight in encoder.weights:
        weight.assign(generator.normal(0, 0.5, weight.shape))
    token_ids, mask = generator.integers(0, 20, (3, 9)), np.arange(9) < np.array([[9], [4], [0]])
    scanned = np.asarray(encoder(token_ids, mask))
    monkeypatch.setattr(recurrent_encoder, "_has_cudnn", lambda: True)
    np.testing.assert_allclose(scanned[mask], np.asarray(encoder(token_ids, mask))[mask], atol=1e-5)
    assert not [warning for warning in recwarn if "mask" in str(warning.message)]
