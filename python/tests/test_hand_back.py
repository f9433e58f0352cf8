"""Files that go back to CMSSW: extracted RAW data, and saved conditions."""

import sqlite3
import xml.etree.ElementTree as ET
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from conftest import assert_same_bits

import hitforge


def test_extracted_events_give_the_same_hits(ecal_job, ecal_table, tmp_path):
    extracted = hitforge.extract(ecal_job.inputs, tmp_path / "some.raw", feds="ecal", skip=2, events=3)
    assert (extracted.events, extracted.bytes) == (3, (tmp_path / "some.raw").stat().st_size)
    assert_same_bits(replace(ecal_job, inputs=tmp_path / "some.raw").stream().to_arrow(), ecal_table.slice(2, 3))


@pytest.mark.parametrize("feds", ["610-612", range(610, 613), [610, "611-612"], np.arange(610, 613)])
def test_feds_are_text_or_numbers(ecal_job, tmp_path, feds):
    assert hitforge.extract(ecal_job.inputs, tmp_path / "few.raw", feds=feds, events=1).feds == [610, 611, 612, 1024]


def test_a_mistaken_extraction_writes_nothing(ecal_job, tmp_path):
    for name, options in [("few.raw", {"products": "hbhereco"}), ("few.parquet", {"feds": 610})]:
        with pytest.raises(hitforge.UsageError, match="the output's name must end in"):
            hitforge.extract(ecal_job.inputs, tmp_path / name, **options)
    for feds in ([], "ecl", -1, 6.5, 700):
        with pytest.raises(hitforge.UsageError, match=r"FED|feds"):
            hitforge.extract(ecal_job.inputs, tmp_path / "few.raw", feds=feds)
    with pytest.raises(hitforge.UsageError, match=r"\.raw or \.frd for RAW data, or in \.parquet"):
        hitforge.extract(ecal_job.inputs, tmp_path / "few.txt")
    assert not list(tmp_path.iterdir())
    with pytest.warns(hitforge.HitforgeWarning, match="picked events were not found"):
        hitforge.extract(ecal_job.inputs, tmp_path / "few.raw", pick=[(1, 1, 1), (7, 7, 7)])


@pytest.mark.parametrize(
    ("name", "record", "column"),
    [
        ("new.db", "ecal.intercalibration", "intercalibration"),
        ("new.xml", "ecal.intercalibration", "intercalibration"),
        ("new.db", "strip.gain", "gain"),
        ("new.txt", "hcal.response_corrections", "factor"),
        ("new", "hcal.response_corrections", "factor"),
    ],
)
def test_changed_arrays_are_saved_in_each_form(sample, tmp_path, name, record, column):
    conditions = hitforge.Conditions(sample / "conditions")
    arrays = conditions.read(record)
    arrays[column] *= 1.02
    assert len(conditions.replace(record, arrays).save(tmp_path / name, only=record)) == 1
    saved = hitforge.Conditions(f"{record}={tmp_path / name}").read(record)
    assert {name: array.tobytes() for name, array in saved.items()} == {k: v.tobytes() for k, v in arrays.items()}


def test_other_libraries_read_what_is_saved(sample, tmp_path):
    conditions = hitforge.Conditions(sample / "conditions")
    conditions.save(tmp_path / "new.db", only="ecal.pedestals", from_run=380000)
    with closing(sqlite3.connect(tmp_path / "new.db")) as database:
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        query = "SELECT NAME, TIME_TYPE, END_OF_VALIDITY, SINCE FROM TAG JOIN IOV ON NAME = TAG_NAME"
        assert database.execute(query).fetchall() == [("EcalPedestals_hitforge", "Run", -1, 380000)]

    conditions.save(tmp_path / "new.xml", only="ecal.gain_ratios", from_run=380000)
    header, *cells = ET.parse(tmp_path / "new.xml").getroot()
    assert [child.tag for child in header] == ["method", "version", "datasource", "since", "tag", "date"]
    assert (header.findtext("since"), len(cells), cells[0].attrib) == ("380000", 75848, {"iEta": "-1", "iPhi": "1"})
    ratios = np.array([cell.findtext("Gain6Over1") for cell in cells], "f4")
    assert np.array_equal(ratios, conditions.read("ecal.gain_ratios")["gain6_over1"])


def test_saving_tells_what_is_left_out_or_wrong(sample, tmp_path):
    conditions = hitforge.Conditions(sample / "conditions")
    with pytest.warns(hitforge.HitforgeWarning, match=r"left out.*strip.cabling"):
        conditions.save(tmp_path / "strips.db", only="strip")
    with pytest.raises(hitforge.ConditionsError, match="holds one record"):
        conditions.save(tmp_path / "all.txt")
    with pytest.raises(hitforge.UsageError, match="from_run"):
        conditions.save(tmp_path / "new.db", from_run=-1)
    assert [path.name for path in tmp_path.iterdir()] == ["strips.db"]
