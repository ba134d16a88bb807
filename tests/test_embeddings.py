import numpy as np
import pytest

from icdkeras import InputError, embeddings

VECTORS = "cough 1 0\nFever 0 2\nrash -1 1\n"


@pytest.mark.parametrize(
    "text", [VECTORS, "3 2\n" + VECTORS + "\n \n", "\ufeff" + VECTORS.replace("\n", "\r\n")]
)
def test_vectors_are_looked_up_by_word_not_by_row(tmp_path, text):
    (tmp_path / "vectors.txt").write_text(text, newline="")
    vectors = embeddings.read_word_vectors(tmp_path / "vectors.txt", 2)
    matrix = embeddings.word_matrix(vectors, ["rash", "other", "fever", "cough"], seed=0)
    centred = np.array([[-1, 0], [0, 1], [1, -1]])
    np.testing.assert_allclose(matrix[[0, 2, 3]], centred / centred.std(), atol=1e-6)
    assert matrix[1].all()


@pytest.mark.parametrize(
    ("text", "size", "message"),
    [(VECTORS, 5, "embedding_dim=2"), ("a 1 2\nb x\n", 2, "Line 2"), ("", 2, "not a whole")],
)
def test_a_bad_vector_file_is_refused(tmp_path, text, size, message):
    (tmp_path / "vectors.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        embeddings.read_word_vectors(tmp_path / "vectors.txt", size)


def test_title_vectors_are_centred_and_follow_their_words():
    generator = np.random.default_rng(0)
    topics = [[f"{topic}{n}" for n in range(40)] for topic in "ab"]
    titles = [[], *(list(generator.choice(topics[n % 2], 8)) for n in range(400))]
    vectors = embeddings.train_title_vectors(titles, 16, seed=0)
    np.testing.assert_allclose(vectors.mean(axis=0), 0, atol=1e-4)
    sides = vectors[1:] @ vectors[1::2].mean(axis=0) > 0
    assert (sides == (np.arange(400) % 2 == 0)).mean() > 0.95
