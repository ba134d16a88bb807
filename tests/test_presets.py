from pathlib import Path

import numpy as np
import pytest

from icdkeras import InputError
from icdkeras.config import Config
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
    assert (config.hidden_dim, config.embedding_dim, config.batch_size) == sizes[:3]
    assert config.dropout == (0.2 if (name, recipe) == ("cnn_hp", "tuned") else sizes[3])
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
        ("cnn_p", {"learning_rate": "nan"}, "a finite number"),
        ("cnn_p", {"recipe": "fast"}, "'tuned' or 'paper'"),
        ("cnn_b", {"num_heads": 2}, "cnn_b has no num_heads"),
        ("cnn_p", {"checkpoint": "x"}, "cnn_p has no checkpoint"),
        ("hilat", {"pattern": "sliding"}, "pattern=chunked"),
        ("plm_icd", {"title_weight": 1}, "plm_icd has no title_weight"),
        ("caml", {"cost": 2}, "caml has no cost"),
        ("svm", {"epochs": 2}, "svm has no epochs"),
        ("ml_knn", {"cost": 2}, "Its settings are .*neighbors"),
        ("cnn_p", {"head": "svm"}, "only with encoder=tfidf"),
    ],
)
def test_a_bad_setting_names_its_fix(name, settings, message):
    with pytest.raises(InputError, match=message):
        resolve(name, settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_tokens": 100_000_000}, "max_tokens must be at most 10,000,000"),
        ({"learning_rate": 0}, "learning_rate must be above 0"),
        ({"hidden_dim": 10**12}, "hidden_dim must be at most"),
        ({"kernel_sizes": "3,99999999999"}, "kernel_sizes must be at most"),
    ],
)
def test_a_new_range_holds_for_training_and_not_for_a_stored_config(settings, message):
    with pytest.raises(InputError, match=message):
        resolve("cnn_p", settings)
    assert Config.from_dict(settings) != Config()


@pytest.mark.parametrize(
    ("name", "settings", "unused"),
    [
        ("cnn_r", {"hidden_dim": 8, "window": 64}, "window"),
        ("bigru_r", {"kernel_sizes": "3", "num_layers": 9}, "kernel_sizes"),
        ("clf_r", {"embedding_dim": 8, "window": 64}, "embedding_dim"),
        ("cnn_t", {"queries": "pretrained"}, "queries"),
        ("cnn_tied", {"hidden_dim": 8}, "hidden_dim"),
    ],
)
def test_a_setting_that_a_model_does_not_read_is_refused(name, settings, unused):
    with pytest.raises(InputError, match=f"{name} has no {unused}, so leave it out"):
        resolve(name, settings)


def test_a_preset_takes_a_head_that_does_not_read_all_its_settings():
    assert resolve("cnn_p", {"head": "max"}).head == "max"


def test_settings_may_be_paths_numpy_numbers_and_lists():
    settings = {"word_vectors": Path("a.txt"), "seed": np.int64(4), "kernel_sizes": [2, 3]}
    config = resolve("cnn_p", {**settings, "recipe": "Paper", "shortlist": "auto"})
    assert (config.word_vectors, config.seed, config.kernel_sizes) == ("a.txt", 4, (2, 3))
    assert (config.recipe, config.shortlist) == ("paper", None)
