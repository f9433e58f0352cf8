import awkward as ak
import numpy as np
import pytest
from conftest import MODULE

import hitforge
from hitforge import steps
from hitforge.steps import _frames, _strip

TEMPLATE = [0.01, 0.76, 1.0, 0.89, 0.67, 0.47, 0.32, 0.22, 0.15, 0.1, 0.07, 0.05]


def lookup(conditions, record, det_id):
    """A record's rows for some channels."""
    arrays = conditions.read(record)
    rows = np.searchsorted(arrays["detId"], det_id)
    assert np.array_equal(arrays["detId"][rows], det_id)
    return {name: values[rows] for name, values in arrays.items()}


def assert_same_fields(found, expected, names):
    assert [name for name in names if found[name].tobytes() != ak.to_numpy(expected[name]).tobytes()] == []


@pytest.mark.parametrize("part", ["EB", "EE"])
def test_the_multifit_on_arrays_has_the_bits_of_a_job(job, events, part):
    digis, expected = events[f"Digi{part}"][0], events[f"Uncalib{part}"][0]
    samples, conditions = ak.to_numpy(digis.samples), job.conditions

    def read(record):
        return lookup(conditions, f"ecal.{record}", ak.to_numpy(digis.detId))

    pedestals, ratios = read("pedestals"), read("gain_ratios")
    correlations = conditions.read("ecal.samples_correlation")
    fits = steps.multifit(
        samples & 0xFFF,
        samples >> 12,
        endcap=part == "EE",
        pedestals=np.stack([pedestals[f"mean_x{gain}"] for gain in (12, 6, 1)], axis=1),
        noise=np.stack([pedestals[f"rms_x{gain}"] for gain in (12, 6, 1)], axis=1),
        gain_ratios=np.stack([ratios["gain12_over6"], ratios["gain6_over1"]], axis=1),
        templates=read("pulse_shapes")["template"],
        covariances=read("pulse_covariances")["covariance"],
        correlations=np.stack([correlations[f"gain{gain}"] for gain in (12, 6, 1)], axis=1),
    )
    assert_same_fields(fits, expected, set(fits) - {"flags"})


def pulses(amplitudes, pedestals):
    return np.round(np.multiply.outer(amplitudes, [0, 0, 0, *TEMPLATE[:7]]) + np.expand_dims(pedestals, -1))


def test_the_multifit_broadcasts_constants_over_events_and_channels():
    amplitudes, pedestals = np.arange(100, 700, 100).reshape(2, 3), np.array([190, 200, 210])
    shared = {"noise": 1.1, "templates": TEMPLATE}
    by_channel = steps.multifit(pulses(amplitudes, pedestals), pedestals=pedestals[:, None], **shared)
    assert by_channel["outOfTimeAmplitudes"].shape == (2, 3, 10)
    np.testing.assert_allclose(by_channel["amplitude"], amplitudes, rtol=1e-3)

    one = steps.multifit(pulses(amplitudes, 200), pedestals=200, time_shifts=[0, 0, 50], device="cpu", **shared)
    assert np.array_equal(one["amplitude"], by_channel["amplitude"])
    assert one["flags"][1, 2] != one["flags"][1, 1]
    assert steps.multifit(pulses(100, 200), pedestals=200, **shared)["amplitude"].shape == ()
    assert steps.multifit(np.empty((0, 10)), pedestals=200, **shared)["amplitude"].shape == (0,)
    assert steps.multifit(np.empty((0, 10)), pedestals=np.empty((0, 3)), time_shifts=[], **shared)["chi2"].shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"adc": np.zeros((2, 9))}, "10 samples"),
        ({"adc": np.full((2, 10), 4096)}, "adc has 4096"),
        ({"adc": np.full((2, 10), -1)}, "adc has -1"),
        ({"adc": np.full((2, 10), 200.5)}, "adc has 200.5"),
        ({"adc": np.full((2, 10), np.nan)}, "adc has nan"),
        ({"pedestals": np.zeros((5, 3))}, r"pedestals has the shape \(5, 3\)"),
        ({"noise": np.nan}, "not finite"),
        ({"noise": "low"}, "give numbers"),
        ({"covariances": np.zeros((3, 12, 12))}, "covariances has the shape"),
    ],
)
def test_the_multifit_refuses_wrong_arrays(change, message):
    with pytest.raises(hitforge.UsageError, match=message):
        steps.multifit(**{"adc": np.full((2, 10), 200), "pedestals": 200, "noise": 1} | change)


def test_mahi_on_arrays_has_the_bits_of_a_job(job, events):
    hits, digis = events.RecHitHBHE[0], events.DigiHBHE[0]
    digis = digis[np.isin(digis.detId, hits.detId)]

    def read(record):
        return lookup(job.conditions, f"hcal.{record}", ak.to_numpy(digis.detId))

    sipms, types = read("sipm_parameters"), job.conditions.read("hcal.sipm_characteristics")
    nonlinearity = np.stack([types[f"parLin{power}"] for power in (1, 2, 3)], axis=1)
    fits = steps.mahi(
        digis.adc,
        digis.capid[:, 0],
        soi=digis.soi,
        pedestals=read("pedestals")["pedestal"],
        widths=read("pedestal_widths")["width"],
        effective_pedestals=read("effective_pedestals")["pedestal"],
        effective_widths=read("effective_pedestal_widths")["width"],
        gains=read("gains")["gain"] * read("response_corrections")["factor"][:, None],
        qie_offsets=read("qie_data")["offset"],
        qie_slopes=read("qie_data")["slope"],
        fc_by_pe=sipms["fcByPE"],
        noise_correlation=sipms["noiseCorrelation"],
        nonlinearity=nonlinearity[np.searchsorted(types["type"], sipms["type"])],
        pulse_shape=208,
    )
    assert_same_fields(fits, hits, ["energy", "time", "chi2", "eraw", "traw", "flags", "quality"])


@pytest.mark.parametrize(("qie", "pulse_shape"), [(8, 105), (11, 208)])
def test_mahi_broadcasts_constants_over_events_and_channels(qie, pulse_shape):
    constants = {"pedestals": 3, "widths": 1, "qie_slopes": 1, "fc_by_pe": 1, "pulse_shape": pulse_shape, "qie": qie}
    frames = np.broadcast_to([3, 3, 3, 60, 40, 20, 10, 5], (2, 3, 8))
    fits = steps.mahi(frames, gains=[[0.25], [0.5], [1.0]], **constants)
    shared = steps.mahi(frames[0, 0], gains=1, **constants)
    assert np.array_equal(fits["energy"], [shared["energy"] * np.float32([0.25, 0.5, 1])] * 2)
    assert shared["energy"] == shared["amplitudes"][3] > shared["charges"][3] > 0
    assert steps.mahi(np.empty((0, 8)), gains=np.empty((0, 4)), **constants)["energy"].shape == (0,)
    assert shared["energy"] > 0 == steps.mahi(frames[0, 0], gains=0, **constants)["energy"]
    with pytest.raises(hitforge.UsageError, match="gain is negative"):
        steps.mahi(frames, gains=-1, **constants)


@pytest.mark.parametrize("size", [1, 4, 11, 1000])
@pytest.mark.parametrize("axes", [(), (5,), (3, 1), (1, 3, 5), (2, 1, 1), (2, 3, 5)])
def test_each_frame_meets_its_own_constants_in_any_chunks(monkeypatch, size, axes):
    random, frames = np.random.default_rng(1), (2, 3, 5)
    scales, shifts = random.uniform(0.9, 1.1, axes), random.uniform(-30, 30, frames[-1])
    counts, codes = pulses(random.uniform(50, 900, frames), 200), random.integers(3, 90, (*frames, 8))
    hcal = {"pedestals": 3, "widths": 1, "qie_slopes": 1, "fc_by_pe": 1, "pulse_shape": 208}

    def fit(counts, codes, scale, shift):
        scale = np.expand_dims(scale, -1)
        covariances = 1e-5 * scale[..., None] * np.eye(12)
        ecal = steps.multifit(counts, pedestals=200 * scale, noise=1.1, covariances=covariances, time_shifts=shift)
        return [*ecal.values(), *steps.mahi(codes, gains=scale, **hcal).values()]

    own_scales = np.broadcast_to(scales, frames)
    alone = [fit(counts[at], codes[at], own_scales[at], shifts[at[-1]]) for at in np.ndindex(frames)]
    monkeypatch.setattr(_frames, "_CHUNK_FRAMES", size)
    together = fit(counts, codes, scales, shifts)
    assert [field.tobytes() for field in together] == [np.stack(field).tobytes() for field in zip(*alone, strict=True)]


def test_a_wrong_constant_is_named_in_any_chunk(monkeypatch):
    monkeypatch.setattr(_frames, "_CHUNK_FRAMES", 2)
    with pytest.raises(hitforge.UsageError, match=r"noise\[1\].*counted from channel 2"):
        steps.multifit(np.full((4, 10), 200), pedestals=200, noise=[[1], [1], [1], [np.inf]])


def test_the_clusterizer_on_arrays_has_the_bits_of_a_job(job, events):
    digis = ak.flatten(events.SiStripDigi)
    counts = ak.num(events.SiStripDigi)
    found = steps.clusterize(
        digis.detId, digis.strip, digis.adc, counts=counts, conditions=job.conditions, candidates=True
    )
    assert ak.array_equal(found, events.SiStripCluster)


def test_the_clusterizer_takes_constants_as_arrays():
    digis = (MODULE, [7, 8, 300, 700], [25, 75, 12, 90])
    assert steps.clusterize(*digis, noise=5).barycenter.tolist() == [8.25, 700.5]
    assert steps.clusterize(*digis, noise=5, gain=[1, 1, 1, 1, 1, 0.5]).charge.tolist() == [100, 180]
    assert steps.clusterize(*digis, noise=5, bad=np.arange(768) == 700).firstStrip.tolist() == [7]
    assert steps.clusterize(*digis, noise=5, counts=[2, 0, 2]).firstStrip.tolist() == [[7], [], [700]]
    assert steps.clusterize(*digis, noise=[[25], [5]], modules=[MODULE + 4, MODULE]).charge.tolist() == [100, 90]
    assert len(steps.clusterize(MODULE, [], [], noise=5)) == 0
    with pytest.warns(hitforge.HitforgeWarning, match="(?i)excess"):
        assert steps.clusterize(*digis, noise=5, strips=512).firstStrip.tolist() == [7]
    with pytest.raises(hitforge.UsageError, match="out of order"):
        steps.clusterize(MODULE, [8, 7], 50, noise=5)
    with pytest.raises(hitforge.UsageError, match="either"):
        steps.clusterize(*digis)


def test_the_clusterizer_notices_constants_that_were_changed_in_place():
    noise = np.full(768, 5.0)
    assert len(steps.clusterize(MODULE, [7], 50, noise=noise)) == 1
    noise[7] = 20
    assert len(steps.clusterize(MODULE, [7], 50, noise=noise)) == 0


@pytest.mark.parametrize("size", [1, 45, 1 << 19])
def test_clusters_and_warnings_do_not_depend_on_the_chunks(monkeypatch, size):
    monkeypatch.setattr(_strip, "_CHUNK_DIGIS", size)
    # The first events have no cluster, so the room for the results has to grow. Strips from 512 on do not exist.
    strips, counts = np.arange(470, 530, 2), [30, 0, 30, 30, 30, 0]
    adc = np.repeat([1, 1, 50, 60], 30)
    with pytest.warns(hitforge.HitforgeWarning, match="4 times") as warned:
        found = steps.clusterize(MODULE, np.tile(strips, 4), adc, counts=counts, noise=5, strips=512)
    assert len(warned) == 1
    assert found.firstStrip.tolist() == [[], [], [], strips[:21].tolist(), strips[:21].tolist(), []]
    assert found.adcs.tolist() == [[], [], [], [[50]] * 21, [[60]] * 21, []]
    assert len(steps.clusterize(MODULE, [], [], counts=[], noise=5)) == 0


def test_a_digi_out_of_order_is_named_in_any_chunk(monkeypatch):
    strips = np.tile(np.arange(40), 2)
    strips[60] = 3
    with pytest.raises(hitforge.UsageError, match=r"digi 60 \(event 1.*strip$"):
        steps.clusterize(MODULE, strips, 50, counts=[40, 40], noise=5)
    monkeypatch.setattr(_strip, "_CHUNK_DIGIS", 1)
    with pytest.raises(hitforge.UsageError, match=r"digi 20 \(event 0.*counted from digi 40 and event 1"):
        steps.clusterize(MODULE, strips, 50, counts=[40, 40], noise=5)


@pytest.mark.parametrize(("part", "qie"), [("HBHE", 11), ("HF", 10), ("HO", 8)])
def test_charges_on_arrays_have_the_bits_of_the_column(sample, part, qie):
    name = f"Digi{part}"
    job = hitforge.Job(sample / "events.raw", sample / "conditions", columns=[name, f"{name}.charge"], events=1)
    digis = ak.from_arrow(job.stream().to_arrow())[name][0]
    chips = lookup(job.conditions, "hcal.qie_data", ak.to_numpy(digis.detId))
    constants = {"qie": qie, "qie_slopes": chips["slope"], "qie_offsets": chips["offset"]}
    expected = ak.to_numpy(digis.charge).tobytes()
    assert steps.charges(digis.adc, digis.capid, **constants).tobytes() == expected
    assert steps.charges(digis.adc, digis.capid[:, 0], **constants).tobytes() == expected


def test_charges_follow_the_bins_of_the_qie():
    assert steps.charges([0, 1, 15, 31, 32], qie=8, qie_slopes=1).tolist() == [-0.5, 0.5, 15, 64.5, 59.5]
    by_capacitor = np.array([[1], [2], [4], [8]])
    assert steps.charges([8, 8, 8], 3, qie=11, qie_slopes=by_capacitor).tolist() == [1, 8, 4]
    assert steps.charges(np.empty((0, 8)), qie=11, qie_slopes=1).shape == (0, 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"adc": [[128]]}, "adc has 128"),
        ({"adc": 3}, "axis of samples"),
        ({"capid": 4}, "capid has 4"),
        ({"capid": [0, 1, 2]}, "capid has the shape"),
        ({"qie": 9}, "give 8, 10 or 11"),
        ({"qie_slopes": 0}, "not positive"),
        ({"qie_offsets": np.nan}, "not finite"),
        ({"qie_slopes": np.ones((3, 4, 4))}, "qie_slopes has the shape"),
    ],
)
def test_charges_refuse_wrong_arrays(change, message):
    with pytest.raises(hitforge.UsageError, match=message):
        steps.charges(**{"adc": np.zeros((2, 10)), "qie": 8, "qie_slopes": 1} | change)
