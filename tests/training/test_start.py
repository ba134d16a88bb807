from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from icdkeras.corpora import Corpus, Label
from icdkeras.presets import resolve
from icdkeras.training.first_model import first_model, stem
from icdkeras.training.optimizers import FusedAdam
from icdkeras.training.start import settle
from icdkeras.training.vectors import Vectors


@pytest.mark.parametrize(
    ("preset", "settings", "num_labels", "shortlist"),
    [
        ("cnn_hp", {}, 1000, 128),
        ("cnn_hp", {}, 999, 0),
        ("cnn_hp", {"recipe": "paper"}, 1000, 0),
        ("cnn_hp", {"shortlist": 0}, 1000, 0),
        ("caml", {}, 1000, 0),
    ],
)
def test_the_shortlist_is_the_default_for_many_labels(
    preset, settings, num_labels, shortlist, corpus
):
    labels = [Label(str(number), train_count=1) for number in range(num_labels)]
    many = replace(Corpus.open(corpus), labels=labels)
    assert settle(resolve(preset, settings), many).shortlist == shortlist


def test_a_stem_is_a_codes_category(corpus):
    icd = replace(Corpus.open(corpus), code_systems=("icd10cm", "icd10pcs"))
    stems = [stem(Label(code), icd) for code in ("I50.9", "I50.22", "I51.7", "0DTJ4ZZ", "0DT90ZZ")]
    assert [stems.index(name) for name in stems] == [0, 0, 2, 3, 3]


def test_dr_caml_reads_titles_with_the_notes_word_vectors(corpus, tmp_path):
    corpus = Corpus.open(corpus)
    vectors = Vectors(
        resolve("dr_caml", {"embedding_dim": 4}), corpus, corpus.labels, tmp_path, None
    )
    model, tokenizer, _ = first_model(vectors, corpus.labels)
    words = [[tokenizer.vocabulary.index(w) for w in x.title.split()] for x in corpus.labels]
    titles = model.head.title_encoder.embedding(model.head.title_ids.numpy().astype(int))
    np.testing.assert_array_equal(titles, model.encoder.embedding(np.array(words)))


def test_fused_adam_takes_keras_steps():
    generator = np.random.default_rng(0)
    start, *gradients = generator.normal(size=(6, 3, 2)).astype("float32")
    weights = [keras.Variable(start), keras.Variable(start)]
    for kind, weight in zip((FusedAdam, keras.optimizers.Adam), weights, strict=True):
        optimizer = kind(0.1, weight_decay=0.1)
        for gradient in gradients:
            optimizer.apply([tf.constant(gradient)], [weight])
    np.testing.assert_allclose(*(weight.numpy() for weight in weights), atol=1e-5)
