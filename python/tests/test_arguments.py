"""Arguments that could give a wrong result in silence are refused."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
from conftest import MODULE

import hitforge
from hitforge import ids, steps

FRAME = [200, 200, 200, 201, 276, 300, 289, 267, 247, 232]
CODES = [3, 3, 3, 60, 40, 20, 10, 5]
HCAL = {"pedestals": 3, "widths": 1, "gains": 1, "qie_slopes": 1, "fc_by_pe": 1, "pulse_shape": 208}
CRYSTALS = [838_904_321, 838_904_322]
MASKED = np.ma.array([200.0, 190.0], mask=[False, True])


@pytest.mark.parametrize("values", [MASKED, list(MASKED), pa.array([200.0, None]), ak.Array([200.0, None])])
def test_a_missing_value_is_refused_in_any_container(values):
    with pytest.raises(hitforge.UsageError, match="time_shifts"):
        steps.multifit([FRAME] * 2, pedestals=200, noise=1.1, time_shifts=values)
    with pytest.raises(hitforge.UsageError, match="intercalibration"):
        hitforge.Conditions().replace("ecal.intercalibration", {"detId": CRYSTALS, "intercalibration": values})


def test_a_mask_counts_only_if_it_hides_something():
    with pytest.raises(hitforge.UsageError, match="masked"):
        ids.eta(np.ma.array(CRYSTALS, mask=[False, True]))
    with pytest.raises(hitforge.UsageError, match="masked"):
        steps.multifit([np.ma.masked_equal(FRAME, 300)], pedestals=200, noise=1.1)
    assert ids.eta(np.ma.array(CRYSTALS, mask=False)).tolist() == ids.eta(CRYSTALS).tolist()
    assert ids.eta(ak.Array([CRYSTALS[0], None])).tolist() == [ids.eta(CRYSTALS[0]), None]


def test_an_id_that_may_have_been_rounded_is_refused():
    for call in [
        lambda: ids.eta(np.float32(CRYSTALS)),
        lambda: ids.decode_ecal(float(CRYSTALS[0])),
        lambda: ids.phi(ak.Array([np.float32(CRYSTALS)])),
        lambda: steps.clusterize(np.float32(MODULE), [7], 50, noise=5),
        lambda: steps.clusterize(MODULE, [7], 50, noise=5, modules=[float(MODULE)]),
        lambda: hitforge.Conditions().replace("strip.modules", {"detId": np.float32([MODULE]), "apvs": [4]}),
    ]:
        with pytest.raises(hitforge.UsageError, match="as integers"):
            call()


def test_a_shape_that_can_be_read_in_two_ways_is_refused():
    with pytest.raises(hitforge.UsageError, match=r"ambiguous with 3 channels: give \(1, 3\) .* or \(3, 1\)"):
        steps.multifit([FRAME] * 3, pedestals=[200, 190, 180], noise=1.1)
    with pytest.raises(hitforge.UsageError, match="gains has the shape"):
        steps.mahi([CODES] * 4, **HCAL | {"gains": [1, 2, 3, 4]})
    with pytest.raises(hitforge.UsageError, match="gain has the shape"):
        steps.clusterize(MODULE, [7], 50, noise=5, gain=np.ones(6), modules=MODULE + 4 * np.arange(6))

    def pedestals(frames, given):
        return steps.multifit([FRAME] * frames, pedestals=given, noise=1.1)["pedestal"].tolist()

    assert pedestals(3, [[200, 190, 180]]) == [200, 200, 200]
    assert pedestals(3, [[200], [190], [180]]) == [200, 190, 180]
    assert pedestals(2, [200, 190, 180]) == [200, 200]


@pytest.mark.parametrize(
    "change",
    [
        {"threads": "4"},
        {"events": 2.0},
        {"events": True},
        {"strict": "no"},
        {"inputs": [1]},
        {"conditions": None},
        {"keep": None},
        {"pick": (1, 1, 3)},
        {"lumi_mask": {"1": [[1, 2]]}},
        {"config": 3},
        {"device": 0},
    ],
)
def test_an_option_of_the_wrong_type_is_named(ecal_job, change):
    with pytest.raises(hitforge.UsageError, match=f"^{next(iter(change))} is .*: give"):
        replace(ecal_job, **change)


def test_options_may_be_numpy_scalars_and_generators(ecal_job):
    job = replace(ecal_job, inputs=iter(ecal_job.inputs), pick=np.array([[1, 1, 2]]), events=np.int64(1))
    assert replace(job, strict=np.True_).stream().to_arrow()["event"].to_pylist() == [2]


def test_unknown_names_are_refused(ecal_job):
    with pytest.raises(hitforge.UsageError, match="no option called evnts; did you mean events"):
        hitforge.reconstruct(ecal_job.inputs, evnts=1)
    with pytest.raises(hitforge.UsageError, match="did you mean templates"):
        steps.multifit(FRAME, pedestals=200, noise=1.1, template=np.ones(12))
    record = ecal_job.conditions.read("ecal.intercalibration")
    with pytest.raises(hitforge.Error, match="intercalib_new"):
        ecal_job.conditions.replace("ecal.intercalibration", record | {"intercalib_new": record["intercalibration"]})


def test_a_record_that_changes_needs_a_run(tmp_path):
    manifest = "format = 1\n"
    for name, runs in [("0.035", [1, 379999]), ("0.04", [380000, 499999])]:
        (tmp_path / name).write_text(f"EB {name}\nEE 0.06\n")
        manifest += f'[[record]]\nname = "ecal.adc_to_gev"\nfile = "{name}"\nruns = {runs}\n'
    (tmp_path / "conditions.toml").write_text(manifest)
    conditions = hitforge.Conditions(tmp_path)
    assert conditions.read("ecal.adc_to_gev", run=380000)["adc_to_gev"][0] == np.float32(0.04)
    with pytest.raises(hitforge.UsageError, match="several intervals; choose one with the option run"):
        conditions.read("ecal.adc_to_gev")
    with pytest.raises(hitforge.UsageError, match="run is -1"):
        conditions.read("ecal.adc_to_gev", run=-1)


def test_implausible_constants_need_the_override(ecal_job):
    name, job = "ecal.adc_to_gev", replace(ecal_job, events=1)
    record = job.conditions.read(name)
    in_mev = job.conditions.replace(name, record | {"adc_to_gev": 1000 * record["adc_to_gev"]})
    for call in (lambda: in_mev.read(name), replace(job, conditions=in_mev).stream):
        with pytest.raises(hitforge.ConditionsError, match="pass allow_unmatched=True"):
            call()
    with pytest.warns(hitforge.HitforgeWarning, match=name):
        assert replace(job, conditions=in_mev, allow_unmatched=True).stream().to_arrow().num_rows == 1
    assert hitforge.Conditions(in_mev, allow_unmatched=True).read(name)["adc_to_gev"][0] > 10


def test_escape_codes_do_not_get_into_messages():
    with pytest.raises(hitforge.InputError) as raised:
        hitforge.count_events("a\x1b[2J.raw")
    assert str(raised.value).startswith(r"a\u001b[2J.raw")
