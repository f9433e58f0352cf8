import numpy as np

from hitforge import steps

TEMPLATE = [0.01, 0.76, 1.0, 0.89, 0.67, 0.47, 0.32, 0.22, 0.15, 0.1, 0.07, 0.05]
NOT_FITTED = 1


def test_the_weights_on_arrays_need_no_true_pedestal() -> None:
    pedestals = np.array([180, 200, 230])
    frames = np.round(100 * np.array([0, 0, 0, *TEMPLATE[:7]])) + pedestals[:, None]
    hits = steps.multifit(frames, pedestals=200, noise=1.1, templates=TEMPLATE, config={"ecal.fit.method": "weights"})
    np.testing.assert_allclose(hits["amplitude"], 100, atol=0.01)
    np.testing.assert_allclose(hits["pedestal"], pedestals, atol=0.01)
    assert np.all(hits["quality"] == NOT_FITTED)
