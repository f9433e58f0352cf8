"""CMSSW's products, in the files that `write_products.C` describes."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
from conftest import PRODUCTS

import hitforge

RECO = PRODUCTS / "fully_split_zstd.root"


@pytest.fixture
def digi_job(ecal_job):
    return replace(ecal_job, inputs=PRODUCTS / "phi_symmetry.root", allow_unmatched=True)


def test_extracted_hits_are_those_that_uproot_reads(tmp_path):
    extracted = hitforge.extract(RECO, tmp_path / "hits.parquet")
    assert (extracted.events, extracted.collections["RecHitHBHE"]) == (6, 6)
    assert "hbhereco::RECO" in extracted.others
    assert "hbhereco::AGAIN" in str(extracted)

    ours = ak.from_parquet(tmp_path / "hits.parquet").RecHitHBHE
    with uproot.open(RECO) as file:
        for field, member in [("detId", "id_.id_"), ("energy", "energy_"), ("eraw", "rawEnergy_")]:
            theirs = file["Events"][f"HBHERecHitsSorted_hbhereco__AGAIN.obj.obj.{member}"].array()
            assert ours[field].tolist() == theirs[:, ::-1].tolist()


def test_extract_takes_a_choice_and_writes_root(tmp_path):
    with pytest.warns(hitforge.HitforgeWarning, match="1 of the picked events"):
        hitforge.extract(RECO, tmp_path / "hits.root", products="reducedEcalRecHitsEB", pick="367000:1:105,1:1:1")
    with uproot.open(tmp_path / "hits.root") as file:
        assert file["Events"]["RecHitEB_energy"].array().tolist() == [[5.25]]
    with pytest.raises(hitforge.InputError, match="Choose with products="):
        hitforge.extract(RECO, tmp_path / "other.arrow", products="hits")


@pytest.mark.filterwarnings("ignore::hitforge.HitforgeWarning")
def test_digis_are_reconstructed_and_compared(digi_job, tmp_path):
    assert hitforge.count_events([digi_job.inputs[0], RECO]) == 12
    outcome = replace(digi_job, inputs=RECO, from_digis=True, keep="digis").write(tmp_path / "hits.arrow")
    assert outcome.metadata["digis"][0]["tag"] == "ecalDigis:ebDigis:RECO"

    # The file's hits were not made of its digis.
    differences = hitforge.compare(tmp_path / "hits.arrow", RECO, page=tmp_path / "page.html")
    assert not differences
    assert differences.details["collections"]["RecHitEB"]["differing"] == 6
    assert str(differences).endswith("|")
    assert (tmp_path / "page.html").exists()
    assert hitforge.compare(tmp_path / "hits.arrow", RECO, ignore="RecHitEB,RecHitEE").same


def test_compare_takes_tolerances(ecal_job, tmp_path):
    a, b = tmp_path / "a.arrow", tmp_path / "b.arrow"
    job = replace(ecal_job, events=2, columns="RecHitEB.detId,RecHitEB.energy")
    job.write(a)
    record = job.conditions.read("ecal.intercalibration", run=1)
    record["intercalibration"] *= 1.001
    replace(job, conditions=job.conditions.replace("ecal.intercalibration", record)).write(b)
    assert hitforge.compare(a, a)
    assert not hitforge.compare(a, b, rtol=np.float32(1e-4))
    assert hitforge.compare(a, b, rtol={"energy": 2e-3}, atol=0)
    for wrong in [{"atol": -1}, {"rtol": {"enrgy": 1}}, {"atol": "small"}, {"threads": 0}, {"products": "hfreco"}]:
        with pytest.raises(hitforge.UsageError):
            hitforge.compare(a, b, **wrong)
