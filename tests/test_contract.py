"""What every model promises, whatever its encoder and head."""

import keras
import numpy as np
import pytest

import icdkeras
from icdkeras.presets import PEERS, PRESETS
from icdkeras.tokenizers.base import as_tensor
from tests import tiny
from tests.checkpoints import write_checkpoint
from tests.export.rules import check_serving_rules

SHORT = "Pt has lobar pneumonia today"
LONG = " ".join([tiny.FILLER, "renal failure"] * 28)
MODELS = [(name, 1) for name, preset in PRESETS.items() if preset.model["encoder"] != "tfidf"] + [
    (name, 2) for name in ("cnn_t", "cnn_p", "bigru_hr", "bilstm_r", "clf_hp")
]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    return {
        "sliding": write_checkpoint(folder / "a", "longformer", max_positions=600, num_layers=1),
        "full": write_checkpoint(folder / "b", "bert", max_positions=600, num_layers=1),
        "chunked": write_checkpoint(folder / "c", "roberta", max_positions=512, num_layers=1),
    }


@pytest.mark.parametrize(("preset", "num_heads"), MODELS)
def test_contract(preset, num_heads, corpus, checkpoints, tmp_path):
    settings, model = {**tiny.SETTINGS, "num_heads": num_heads}, PRESETS[preset].model
    if "checkpoint" in model:
        settings["checkpoint"] = checkpoints[model.get("pattern", "full")]
    if "attention_dim" in model:
        settings["attention_dim"] = 6
    run = icdkeras.train(preset, corpus, tmp_path / "run", score_test=False, **settings)
    notes = [SHORT, LONG, ""]

    together = run.probabilities(notes)
    assert np.isfinite(together).all()
    assert not np.allclose(together[0], together[1], atol=1e-7)
    assert not together[2].any()
    np.testing.assert_allclose(run.probabilities([SHORT])[0], together[0], atol=1e-5)

    tokens = run.tokenizer(as_tensor(notes))
    inputs = {"token_ids": tokens.token_ids, "padding_mask": tokens.padding_mask}
    run.model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    logits = loaded.predict_on_batch(inputs)
    np.testing.assert_allclose(logits[:2], run.logits(notes[:2]), atol=1e-5)

    export = icdkeras.load(icdkeras.export_run(run, tmp_path / "export"))
    np.testing.assert_allclose(export.probabilities(notes), together, atol=1e-5)
    if preset in PEERS:
        check_serving_rules(run, export.path)
    assert export.explains == run.explains == run.config.explains
    if not run.explains:
        assert set(export.signatures) == {"serving_default", "all_probabilities"}
        return

    outputs = export.signatures["explain"](text=as_tensor(notes))
    attention, padding = outputs["attention"].numpy(), ~outputs["padding_mask"].numpy()
    assert attention.shape == (3, len(tiny.TITLES), num_heads, padding.shape[1])
    assert np.isfinite(outputs["energy"]).all()
    np.testing.assert_allclose(attention[:2].sum(axis=-1), 1, atol=1e-5)
    assert not (attention * padding[:, None, None]).any()
    alone = run.explain([SHORT], codes=[code.decode() for code in outputs["codes"][0].numpy()])[0]
    length = len(alone.token_starts)
    np.testing.assert_allclose(attention[0, ..., :length], alone.attention, atol=1e-5)
    np.testing.assert_allclose(outputs["energy"][0, ..., :length], alone.energy, atol=1e-4)
