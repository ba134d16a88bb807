from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import matthews_corrcoef
from sklearn.preprocessing import normalize

import icdkeras
from icdkeras.codes.terms import title_parts
from icdkeras.corpora import Corpus, Label
from icdkeras.datasets import Example
from icdkeras.families import FAMILIES
from icdkeras.families.attention.first_model import first_model, stem
from icdkeras.families.attention.search_words import telling_words
from icdkeras.families.attention.settings import starts_at_titles
from icdkeras.families.labels import with_known_terms
from icdkeras.families.vectors import Vectors
from icdkeras.presets import resolve
from icdkeras.training.optimizers import Adam, build_optimizer
from tests import tiny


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
    assert FAMILIES["attention"].settle(resolve(preset, settings), many).shortlist == shortlist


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


def test_adam_takes_keras_steps_at_each_variables_own_rate():
    generator = np.random.default_rng(0)
    start, *gradients = generator.normal(size=(6, 3, 2)).astype("float32")
    ours, theirs = ([keras.Variable(start), keras.Variable(start)] for _ in range(2))
    both = Adam([1, 4], learning_rate=0.1, weight_decay=0.1)
    # Weight decay follows the schedule's rate, whatever a variable's factor.
    each = [keras.optimizers.Adam(0.1 * factor, weight_decay=0.1 / factor) for factor in (1, 4)]
    for gradient in map(tf.constant, gradients):
        both.apply([gradient, gradient], ours)
        for optimizer, weight in zip(each, theirs, strict=True):
            optimizer.apply([gradient], [weight])
    np.testing.assert_allclose([x.numpy() for x in ours], [x.numpy() for x in theirs], atol=5e-5)


def started(corpus, folder, preset, **settings):
    opened, config = Corpus.open(corpus), resolve(preset, {"hidden_dim": 32, **settings})
    vectors = Vectors(config, opened, opened.labels, folder, None)
    return config, *first_model(vectors, opened.labels)[:2]


@pytest.mark.parametrize(
    ("preset", "settings"),
    [("cnn_p", {}), ("cnn_hp", {"num_heads": 2}), ("cnn_p", {"head": "direct"})],
)
def test_before_any_step_a_label_attends_to_its_title(corpus, tmp_path, preset, settings):
    keras.utils.set_random_seed(0)
    _, model, tokenizer = started(corpus, tmp_path, preset, **settings)
    labels = Corpus.open(corpus).labels
    tokens = tokenizer.compiled()([f"he slept well today {x.title} after lunch" for x in labels])
    inputs = {"token_ids": tokens.token_ids, "padding_mask": tokens.padding_mask}
    own = np.arange(len(labels))
    energy, _ = model.head.explain(model.encode(inputs), tokens.padding_mask, own[:, None])
    assert set(np.mean(energy, axis=2).argmax(axis=-1).flat) <= {4, 5}
    np.testing.assert_array_equal(np.argmax(model(inputs), axis=0), own)


@pytest.mark.parametrize(("recipe", "kernel_factor"), [("tuned", 0.5), ("paper", 10)])
def test_each_part_has_its_own_rate(corpus, tmp_path, recipe, kernel_factor):
    rates = {"learning_rate": 0.001, "head_learning_rate": 0.01}
    config, model, _ = started(corpus, tmp_path, "cnn_r", num_heads=2, recipe=recipe, **rates)
    names = (variable.name for variable in model.trainable_variables)
    factors = dict(zip(names, build_optimizer(config, model, 1).rate_factors, strict=True))
    found = [factors[name] for name in ("embeddings", "queries", "key_kernel")]
    assert found == pytest.approx([1, 10, kernel_factor])


@pytest.mark.parametrize(
    ("settings", "shared"), [({"shared_rate": 0.25}, 0.25), ({"queries": "random"}, 1)]
)
def test_shared_weights_learn_slowly_under_queries_from_titles(corpus, tmp_path, settings, shared):
    config, model, _ = started(corpus, tmp_path, "cnn_p", **settings)
    factors = build_optimizer(config, model, 1).rate_factors
    for variable, factor in zip(model.trainable_variables, factors, strict=True):
        expected = shared if variable.name == "kernel" else 1
        assert factor == expected or variable.name == "bias", variable.path


def test_a_peer_that_would_start_at_titles_trains_without_any(tmp_path):
    corpus = tiny.prepare(tmp_path, titles=False)
    run = icdkeras.train("caml", corpus, tmp_path / "run", queries="pretrained", **tiny.SETTINGS)
    assert len(np.unique(run.model.head.queries, axis=0)) > 1


@pytest.mark.parametrize(
    ("preset", "recipe", "expected"),
    [("bigru_p", "tuned", True), ("bilstm_p", "tuned", False), ("cnn_p", "paper", False)],
)
def test_which_models_read_their_titles(preset, recipe, expected):
    config = resolve(preset, {"recipe": recipe})
    assert starts_at_titles(config, is_label_attention=True) == expected


@pytest.mark.parametrize("titles", ["foreign", "one missing"])
@pytest.mark.parametrize("preset", ["cnn_p", "cnn_hp"])
def test_without_a_fitting_title_a_label_starts_at_its_notes_words(
    corpus, tmp_path, preset, titles
):
    keras.utils.set_random_seed(0)
    opened = Corpus.open(corpus)
    if titles == "foreign":
        labels = [replace(x, title=f"título número {x.code}") for x in opened.labels]
    else:
        labels = [replace(opened.labels[0], title=""), *opened.labels[1:]]
    vectors = Vectors(resolve(preset, {"hidden_dim": 32}), opened, labels, tmp_path, None)
    model, tokenizer, _ = first_model(vectors, labels)
    tokens = tokenizer.compiled()([f"he slept well {x.title} after lunch" for x in opened.labels])
    logits = model({"token_ids": tokens.token_ids, "padding_mask": tokens.padding_mask})
    np.testing.assert_array_equal(np.argmax(logits, axis=0), np.arange(len(labels)))


def test_telling_words_are_those_that_correlate_most_with_the_label():
    generator = np.random.default_rng(0)
    has, marks = generator.random((200, 30)) < 0.3, generator.random((200, 4)) < 0.3
    has[:, 7] = True  # a word that every note has tells nothing
    notes = [Example(*map(np.flatnonzero, pair)) for pair in zip(has, marks, strict=True)]
    *searches, unseen = telling_words(notes, range(5))
    for search, column in zip(searches, marks.T, strict=True):
        correlations = np.array([matthews_corrcoef(column, word) for word in has.T])
        best = np.argsort(-correlations)[:3]
        np.testing.assert_array_equal(search.token_ids, best)
        np.testing.assert_allclose(search.weights, correlations[best] ** 2)
    assert not len(unseen.token_ids)


@pytest.mark.parametrize(
    ("preset", "settings", "expected"),
    [
        *((name, {}, True) for name in ("cnn_p", "bilstm_hp", "clf_p", "plm_icd", "hypercore")),
        ("caml", {"queries": "pretrained"}, True),
        ("cnn_p", {"recipe": "paper"}, False),
        ("cnn_p", {"terms": False}, False),
        ("cnn_r", {}, False),
    ],
)
def test_every_pretrained_head_of_the_tuned_recipe_has_terms(preset, settings, expected):
    assert resolve(preset, settings).terms is expected


def test_the_papers_recipe_keeps_table_ii_and_its_own_vectors():
    config = resolve("cnn_p", {"recipe": "paper"})
    assert (config.dropout, config.coder_vectors, config.word_method) == (0.5, 0, "word2vec")


@pytest.mark.parametrize("terms", [True, False])
def test_a_label_starts_at_a_users_synonym_that_no_note_has(corpus, tmp_path, terms):
    keras.utils.set_random_seed(0)
    opened = Corpus.open(corpus)
    labels = [replace(x, synonyms=(f"zorbling{x.code}",)) for x in opened.labels]
    config = resolve("cnn_p", {"terms": terms})
    model, tokenizer, _ = first_model(Vectors(config, opened, labels, tmp_path, None), labels)
    tokens = tokenizer.compiled()([f"he slept well {x.synonyms[0]} after lunch" for x in labels])
    logits = model({"token_ids": tokens.token_ids, "padding_mask": tokens.padding_mask})
    assert (np.argmax(logits, axis=0).tolist() == [*range(len(labels))]) is terms


@pytest.mark.parametrize(
    ("system", "code", "term"),
    [
        ("icd10cm", "M10.9", "podagra"),
        ("icd10cm", "S72.001A", "fracture of unspecified part of neck of right femur"),
        ("icd9cm", "401.9", "high blood pressure"),
    ],
)
def test_a_code_gains_the_packages_terms_after_its_own(system, code, term):
    (label,) = with_known_terms([Label(code, synonyms=("Ours",))], [system])
    assert label.synonyms[0] == "Ours"
    assert {*title_parts(term)[0].split()} in [{*x.lower().split()} for x in label.synonyms]


def test_the_coders_vectors_bring_together_words_that_the_notes_never_share(corpus, tmp_path):
    icd = replace(Corpus.open(corpus), code_systems=("icd10cm",))
    labels = [Label("N19", "kidney failure")]

    def nearest_to_kidney(**settings):
        vectors = Vectors(resolve("cnn_p", settings), icd, labels, tmp_path, None)
        rows, words = normalize(vectors.words()), vectors.tokenizer.vocabulary
        return words[np.argsort(rows @ rows[words.index("kidney")])[-2]]

    assert nearest_to_kidney() == "renal" != nearest_to_kidney(coder_vectors=0)
