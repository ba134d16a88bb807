import stat

import keras
import numpy as np
import pytest
import tensorflow as tf

import icdkeras
from icdkeras import InputError
from icdkeras.corpora import read_csv
from tests.training.test_train import curve, train


def test_keras_own_callbacks_log_save_set_the_rate_and_stop(corpus, tmp_path):
    rates, steps, snapshots = [], [], []
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")

    def after_epoch(epoch, logs):
        rates.append(float(saver.model.optimizer.learning_rate))
        snapshots.append(saver.model.head.queries.numpy())

    callbacks = [
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        saver,
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * (epoch == 0)),
        keras.callbacks.EarlyStopping("val_loss", min_delta=1e-5, patience=1),
        keras.callbacks.LambdaCallback(
            on_epoch_end=after_epoch, on_train_batch_end=lambda step, logs: steps.append(step)
        ),
    ]
    run = train(corpus, tmp_path / "run", epochs=5, callbacks=callbacks)
    assert run.history["stopped"] == "a callback asked for it"
    assert (rates, steps) == (pytest.approx([0.02, 0]), [*range(8)] * 2)
    np.testing.assert_array_equal(*snapshots)
    logged = read_csv(tmp_path / "log.csv")
    for ours, theirs in [("loss", "loss"), ("validation_micro_f1", "val_micro_f1")]:
        assert [float(row[theirs]) for row in logged] == pytest.approx(curve(run, ours))
    saved = keras.saving.load_model(tmp_path / "1.keras")
    np.testing.assert_array_equal(saved.head.queries, run.model.head.queries)


def test_tensorboard_gets_the_history_and_changes_no_model(corpus, tmp_path, open_umask):
    run = train(corpus, tmp_path / "run", epochs=2, tensorboard=True)
    (file,) = (run.path / "tensorboard").iterdir()
    assert stat.filemode(file.stat().st_mode) == "-rw-------"
    points = {
        (value.tag, event.step): value.simple_value
        for event in tf.compat.v1.train.summary_iterator(str(file))
        for value in event.summary.value
    }
    assert [points["epoch/val_loss", n] for n in (1, 2)] == pytest.approx(curve(run))
    assert {("step/loss", 1), ("step/learning_rate", 9)} <= points.keys()
    assert train(corpus, run.path, epochs=2, tensorboard=False).history == run.history
    icdkeras.train("svm", corpus, run.path, overwrite=True)
    assert not file.parent.exists()


def test_callbacks_that_could_not_be_called_are_refused(corpus, tmp_path):
    with pytest.raises(InputError, match="takes no callbacks"):
        icdkeras.train("svm", corpus, tmp_path / "a", callbacks=[keras.callbacks.TerminateOnNaN()])
    with pytest.raises(InputError, match="Received a type"):
        train(corpus, tmp_path / "b", callbacks=[keras.callbacks.TerminateOnNaN])
