import pytest

import icdkeras
from tests import tiny
from tests.checkpoints import write_checkpoint
from tests.export.rules import check_serving_rules

MODELS = {
    "cnn_tied": {},
    "bigru_p": {},
    "bilstm_t": {},
    "clf_hp": {"checkpoint": "roberta", "window": 8},
    "bert_msa": {"checkpoint": "bert", "max_tokens": 64},
}


@pytest.fixture(scope="module", params=["cnn_hp", *MODELS])
def model(request, corpus, tmp_path_factory):
    if request.param == "cnn_hp":
        return request.getfixturevalue("run"), request.getfixturevalue("export")
    folder, settings = tmp_path_factory.mktemp("served"), {**tiny.SETTINGS, **MODELS[request.param]}
    if kind := settings.get("checkpoint"):
        settings["checkpoint"] = write_checkpoint(folder / kind, kind, num_layers=1)
    run = icdkeras.train(request.param, corpus, folder / "run", score_test=False, **settings)
    return run, icdkeras.export_run(run, folder / "export")


def test_the_export_meets_the_servers_rules(model):
    check_serving_rules(*model)
