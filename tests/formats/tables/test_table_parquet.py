from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

STEPS = np.arange(12)
HOLE = STEPS == 5


def test_types_index_metadata_and_other_cells_stay(tmp_path):
    frame = pd.DataFrame(
        {
            "double": np.where(HOLE, np.nan, STEPS**2 / 7),
            "single": np.where(HOLE, np.nan, np.sqrt(STEPS)).astype("f4"),
            "count": pd.Series(STEPS**2, dtype="UInt8").mask(HOLE).array,
            "price": [None if hole else Decimal(int(step) ** 2) / 4 for step, hole in zip(STEPS, HOLE, strict=True)],
            "open": pd.Series(STEPS % 3 == 0, dtype="boolean").mask(HOLE).array,
            "note": pd.Categorical(["calm", "windy"] * 6),
        },
        pd.DatetimeIndex(list(pd.date_range("2023-10-28 22:00", periods=12, freq="h", tz="Europe/Rome")), name="when"),
    )
    frame.to_parquet(tmp_path / "a.parquet", compression="zstd")
    source = open_source(tmp_path / "a.parquet")
    assert (source.shape, source.roles) == ((12, 5), ("time", "variable"))
    values = source.read()
    values[5] = np.pi, 0.125, 300, 1.234, 0.8
    assert source.storable(values, np.s_[0:12:1, 0:5:1])[5].tolist() == [np.pi, 0.125, 255, 1.234, 0.8]
    target = source.write(values, (), tmp_path / "out")
    frame.iloc[5, :5] = [np.pi, 0.125, 255, Decimal("1.23"), True]
    pd.testing.assert_frame_equal(pd.read_parquet(target), frame, check_exact=True)
    assert parquet.read_schema(target).equals(parquet.read_schema(source.path), check_metadata=True)
    assert parquet.read_metadata(target).row_group(0).column(0).compression == "ZSTD"


def test_numbers_may_be_titles_a_last_row_may_be_empty_and_a_crop_cuts(tmp_path):
    values = np.random.default_rng(0).integers(9, size=(6, 4)).astype(float)
    values[-1] = np.nan
    columns = [pa.array(column, pa.int32(), from_pandas=True) for column in values.T]
    parquet.write_table(pa.table(columns, names=["7", "3", "9", "4"]), tmp_path / "a.parquet")
    source, region = open_source(tmp_path / "a.parquet"), np.s_[2:, 1:3]
    np.testing.assert_array_equal(source.read(), values)
    restored = pd.read_parquet(source.write(np.nan_to_num(values[region], nan=5), region, tmp_path / "out"))
    assert restored.columns.tolist() == ["3", "9"]
    np.testing.assert_array_equal(restored, np.nan_to_num(values[region], nan=5))


def test_a_long_table_is_restored_in_its_own_order(run):
    days, sites = pd.date_range("2020-01-01", periods=30), ["north", "south", "west"]
    frame = pd.MultiIndex.from_product([sites, days], names=["site", "date"]).to_frame(index=False)
    frame["level"] = frame.date.dt.day * 0.5 + frame.site.map(sites.index)
    frame = frame.sample(frac=1, random_state=0)
    frame.assign(level=frame.level.mask((frame.date.dt.day == 9) & (frame.site == "west"))).to_parquet("a.parquet")
    done = run("mode=restore data=file data.path=a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(done.folder / "restored.parquet"), frame, atol=0.05)


def test_a_truncated_file_is_refused(tmp_path):
    pd.DataFrame({"a": STEPS, "b": STEPS}).to_parquet(path := tmp_path / "a.parquet")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        open_source(path)


def test_categories_keep_their_order_and_a_range_index_follows_a_crop(tmp_path):
    grades = pd.Categorical(np.where(HOLE, None, np.where(STEPS < 3, "3", "1")), list("1234"), ordered=True)
    frame = pd.DataFrame({"a": np.sqrt(STEPS), "b": STEPS / 7, "grade": grades}, pd.RangeIndex(1990, 2002, name="year"))
    frame.to_parquet(tmp_path / "a.parquet")
    source = open_source(tmp_path / "a.parquet")
    target = source.write(np.nan_to_num(source.read(), nan=1)[2:9], np.s_[2:9:1, 0:3:1], tmp_path / "out")
    pd.testing.assert_frame_equal(pd.read_parquet(target), frame.fillna({"grade": "1"}).iloc[2:9])


@pytest.mark.parametrize(
    ("index", "rows"),
    [(pd.Index(np.cos(STEPS), name="key"), 12), (pd.period_range("2020-01", periods=14, freq="M").delete([4, 5]), 14)],
)
def test_an_index_labels_the_rows_whatever_it_holds(tmp_path, index, rows):
    pd.DataFrame({"a": np.sqrt(STEPS), "b": STEPS**2 / 7}, index).to_parquet(tmp_path / "a.parquet")
    assert open_source(tmp_path / "a.parquet").shape == (rows, 2)
