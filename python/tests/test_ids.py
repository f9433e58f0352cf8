import awkward as ak
import numpy as np
import pytest
from conftest import MODULE

import hitforge
from hitforge import ids


def test_ids_decode_to_the_coordinates_of_hits_and_encode_back(events):
    for name, decode, encode, fields in [
        ("RecHitEB", ids.decode_ecal, ids.encode_eb, ["ieta", "iphi"]),
        ("RecHitEE", ids.decode_ecal, ids.encode_ee, ["ix", "iy", "iz"]),
        ("RecHitHBHE", ids.decode_hcal, ids.encode_hcal, ["subdetector", "ieta", "iphi", "depth"]),
        ("RecHitHF", ids.decode_hcal, ids.encode_hcal, ["subdetector", "ieta", "iphi", "depth"]),
        ("SiStripCluster", ids.decode_strip, ids.encode_strip, ["partition", "layer", "number", "side", "ring"]),
    ]:
        hits = events[name]
        decoded = decode(hits.detId)
        assert all(ak.all(decoded[field] == hits[field]) for field in fields if field in hits.fields)
        assert ak.all(encode(*(decoded[field] for field in fields)) == hits.detId)


def test_known_ids():
    assert ids.encode_eb(1, 1) == 838_926_849
    assert ids.encode_hcal(ids.Subdetector.HB, -1, [1], 1).tolist() == [0x4310_0401]
    assert ids.decode_hcal(0x4200_4081) == {"subdetector": 1, "ieta": -1, "iphi": 1, "depth": 1}
    for raw, partition in [(369_120_278, "TIB"), (402_664_197, "TID"), (MODULE, "TOB"), (470_045_254, "TEC")]:
        assert ids.Partition(ids.decode_strip(raw)["partition"]).name == partition
        assert ids.encode_strip(**ids.decode_strip(raw)) == raw
    with pytest.raises(hitforge.UsageError, match="no id of an ECAL crystal"):
        ids.decode_ecal([MODULE])
    with pytest.raises(hitforge.UsageError, match="give whole numbers"):
        ids.decode_ecal(np.float32(2**32))
    with pytest.raises(hitforge.UsageError, match=r"EB has no channel at \[0, 1\]"):
        ids.encode_eb([1, 0], 1)


def test_directions_of_towers_and_crystals():
    cells = ids.encode_hcal([1, 2, 2, 4, 4], [-1, 20, 21, 29, -41], [1, 72, 1, 35, 71], 1)
    np.testing.assert_allclose(ids.eta(cells), [-0.0435, 1.6965, 1.785, 2.901376, -5.03328], rtol=1e-6)
    np.testing.assert_allclose(np.degrees(ids.phi(cells)), [2.5, -2.5, 5, 175, 0], atol=1e-4)
    # Five by five crystals lie in front of a tower: their middle is within half a crystal of its own.
    crystals = ids.encode_eb(np.arange(6, 11)[:, None], np.arange(11, 16))
    tower = ids.encode_hcal(ids.Subdetector.HB, 2, 1, 1)
    for angle in (ids.eta, ids.phi):
        assert angle(crystals).mean() == pytest.approx(angle(tower), abs=0.0087)


def test_points_lie_in_the_directions_of_their_hits(events):
    for name in ["RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF"]:
        det_id = events[name].detId
        assert ak.all(ak.num(ids.x(det_id)) == ak.num(det_id))
        eta, phi, x, y, z = (ak.to_numpy(ak.flatten(of(det_id))) for of in (ids.eta, ids.phi, ids.x, ids.y, ids.z))
        radius = np.hypot(x, y)
        np.testing.assert_allclose([x, y, z], radius * np.array([np.cos(phi), np.sin(phi), np.sinh(eta)]), atol=0.01)


def test_known_positions():
    mixed = [ids.encode_eb(-85, 1), ids.encode_ee(50, 1, 1), ids.encode_hcal(ids.Subdetector.HF, -30, 1, 4)]
    np.testing.assert_allclose(ids.z(mixed), [-270.4, 317.9, -1137], atol=0.1)
    with pytest.raises(hitforge.UsageError, match="no id of a calorimeter cell"):
        ids.x([MODULE])


def test_the_upgrade_moves_the_depths_that_hcal_had_before():
    tower = ids.encode_hcal(ids.Subdetector.HE, 20, 1, [1, 2, 3])
    np.testing.assert_allclose(ids.z(tower), [400.458, 436.168, 435.798], rtol=1e-6)
    np.testing.assert_allclose(ids.z(tower, phase1=True), [400.458, 409.698, 435.798], rtol=1e-6)


def test_ids_keep_their_places_across_chunks(monkeypatch):
    monkeypatch.setattr(ids, "_CHUNK_IDS", 7)
    ieta, iphi = np.meshgrid(np.arange(1, 6), np.arange(1, 11))
    decoded = ids.decode_ecal(ids.encode_eb(ieta, iphi))
    assert (decoded["ieta"].tolist(), decoded["iphi"].tolist()) == (ieta.tolist(), iphi.tolist())
    assert ids.eta([]).shape == (0,)
