import numpy as np
import pytest
from scipy.special import entr

import jaxplore as jx
from tests.toys import SIZES, Blobs, run, small_imgep


@pytest.mark.whole
def test_a_trained_vae_reconstructs_better_than_the_mean_image():
    training = jx.Training(stage_steps=300, minibatch=16, learning_rate=3e-3)
    state, info = run(
        small_imgep(Blobs(), jx.VAE(**SIZES | {"training": training}), learn_every=40)
    )
    assert np.flatnonzero(info.training.steps).tolist() == [3, 7, 11]
    live = state.archive.trainable
    mean = state.archive.observation[live].mean(axis=0) / 255
    assert state.encodings.error[live].mean() < 0.8 * np.sum(entr(mean) + entr(1 - mean))
