import churn
import numpy as np
from tensorflow import keras


def test_it_gives_one_probability_for_each_customer():
    found = churn.build().predict(churn.customers(8)[0], verbose=0)
    assert found.shape == (8, 1)


def test_it_learns():
    losses = churn.train(churn.build())["loss"]
    assert losses[-1] < losses[0]


def test_a_saved_model_predicts_alike(tmp_path):
    model, features = churn.build(), churn.customers(8)[0]
    model.save(tmp_path / "churn.keras")
    loaded = keras.models.load_model(tmp_path / "churn.keras")
    np.testing.assert_allclose(loaded(features), model(features))
