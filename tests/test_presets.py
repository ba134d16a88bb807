import pytest

from icdkeras import InputError
from icdkeras.presets import PRESETS, resolve


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("cnn_b", (500, 100, 32, 0.15)),
        ("cnn_t", (1000, 300, 16, 0.3)),
        ("cnn_hp", (100, 100, 16, 0.5)),
        ("bigru_t", (512, 100, 128, 0.15)),
        ("bilstm_r", (512, 200, 16, 0.5)),
    ],
)
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_both_recipes_keep_the_sizes_of_table_ii(name, sizes, recipe):
    config = resolve(name, {"recipe": recipe})
    assert (config.hidden_dim, config.embedding_dim, config.batch_size, config.dropout) == sizes
    assert config.max_tokens == 3000
    assert (config.learning_rate == 1e-4) == (recipe == "paper")


@pytest.mark.parametrize("name", PRESETS)
def test_a_config_survives_being_stored(name):
    config = resolve(name)
    assert type(config).from_dict(config.to_dict()) == config


def test_settings_are_read_from_text():
    config = resolve("cnn_p", {"epochs": "3", "kernel_sizes": "3,9", "xla": "False"})
    assert (config.epochs, config.kernel_sizes, config.xla) == (3, (3, 9), False)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cnn-p", {}, "Did you mean 'cnn_p'"),
        ("cnn_p", {"epoch": 1}, "Did you mean 'epochs'"),
        ("cnn_p", {"epochs": "1.5"}, "whole number"),
        ("cnn_p", {"epochs": 0}, "at least 1"),
        ("cnn_p", {"dropout": 1}, "below 1"),
        ("cnn_p", {"learning_rate": "nan"}, "at least 0"),
        ("cnn_p", {"recipe": "fast"}, "tuned, paper"),
        ("cnn_b", {"num_heads": 2}, "num_heads needs"),
        ("cnn_p", {"checkpoint": "x"}, "needs a transformer"),
        ("hilat", {"pattern": "sliding"}, "pattern=chunked"),
        ("plm_icd", {"title_weight": 1}, "title_weight needs"),
        ("caml", {"cost": 2}, "cost needs"),
        ("svm", {"epochs": 2}, "svm has no epochs"),
        ("ml_knn", {"cost": 2}, "Its settings are .*neighbors"),
        ("cnn_p", {"head": "svm"}, "need each other"),
    ],
)
def test_a_bad_setting_names_its_fix(name, settings, message):
    with pytest.raises(InputError, match=message):
        resolve(name, settings)
