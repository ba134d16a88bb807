import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import icdkeras
from icdkeras import InputError
from icdkeras.export import saved_model
from icdkeras.export.warmup import WARMUP


def test_serving_default_ranks_codes_and_counts_those_it_hides(run, export):
    note = "atrial fibrillation and lobar pneumonia with renal failure"
    signatures = icdkeras.load(export).signatures
    reply = signatures["serving_default"](text=tf.constant([note]))
    expected = run.predict([note], top_k=5)[0].codes
    assert reply["codes"].numpy()[0].tolist() == [code.code.encode() for code in expected]
    assert reply["titles"].numpy()[0].tolist() == [code.title.encode() for code in expected]
    assert reply["assigned"].numpy()[0].tolist() == [code.assigned for code in expected]
    assert reply["num_assigned"].numpy().tolist() == [len(run.predict([note])[0].codes)]
    assert signatures["explain"](text=tf.constant([note]))["energy"].shape == (1, 3, 2, 8)


def test_the_card_and_manifest_describe_the_model_without_a_path(run, export):
    card = (export / "assets" / "model_card.md").read_text()
    assert "vocabulary comes from the training notes" in card
    assert f"{run.metrics['test']['micro_f1']:.3f}" in card
    manifest = (export / "assets" / "export.json").read_text()
    assert json.loads(manifest)["format_version"] == 2
    assert run.manifest.data.path not in manifest + card


@pytest.mark.slow
def test_versions_count_up_and_a_failed_check_leaves_none(run, export, tmp_path, monkeypatch):
    shutil.copytree(export, tmp_path / "9")
    assert icdkeras.export_run(run.path, tmp_path) == tmp_path / "10"
    assert icdkeras.load(tmp_path).path == tmp_path / "10"
    with pytest.raises(InputError, match="holds the numbered versions"):
        icdkeras.export_run(run, tmp_path / "10")
    monkeypatch.setattr(
        saved_model.Run, "probabilities", lambda _, notes, setting: np.ones((len(notes), 6))
    )
    with pytest.raises(RuntimeError, match="differs"):
        icdkeras.export_run(run, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]


def test_a_damaged_export_is_refused(export, tmp_path):
    (shutil.copytree(export, tmp_path / "1") / "saved_model.pb").write_text("cut")
    with pytest.raises(InputError, match="damaged"):
        icdkeras.load(tmp_path)


def test_the_warm_up_file_replays_with_tf_servings_own_messages(export):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    model, replayed = icdkeras.load(export), set()
    for record in tf.data.TFRecordDataset(str(export / WARMUP)).as_numpy_iterator():
        request = logs.PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(x)) for name, x in request.inputs.items()}
        assert model.signatures[request.model_spec.signature_name](**inputs)["num_tokens"][0] > 0
        replayed.add(request.model_spec.signature_name)
    assert replayed == set(model.signatures)


def test_the_manuals_plain_tensorflow_example_prints_masked_scores(export, run, capsys):
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
    code, names = page.rpartition("```python\n")[2].partition("```")[0], {}
    exec(code.replace("exported_models/cnn_p/1", str(export)), names)
    expected = []
    for note, found in zip(names["notes"], run.explain(names["notes"], top_k=1), strict=True):
        best = found.attention[0].mean(axis=0).argmax()
        expected.append(
            [found.codes[0].code, note[found.token_starts[best] : found.token_ends[best]]]
        )
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()[::3]] == expected
    padding = ~names["reply"]["padding_mask"][0]
    assert padding.any()
    assert not names["reply"]["energy"][0][..., padding].any()
