import numpy as np
import pytest
import segyio
from segyio import TraceField

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.formats.source import whole

CUBE = np.random.default_rng(0).integers(-999, 999, (4, 5, 8)).astype(np.float32)
PLACES = list(np.ndindex(4, 5))


def survey(path, places=PLACES, dead=(), endian="big", sample_format=1, lines=(189, 193)):
    spec = segyio.spec()
    spec.format, spec.endian, spec.samples, spec.tracecount = sample_format, endian, np.arange(8) * 4, len(places)
    with segyio.create(str(path), spec) as file:
        file.text[0] = segyio.tools.create_text_header({1: "A SURVEY"})
        for number, (row, column) in enumerate(places):
            file.header[number] = dict(zip(lines, (100 + 2 * row, 7 + column), strict=False)) | {
                TraceField.CDP_X: 5000 + 30 * row - 10 * column,
                TraceField.TraceIdentificationCode: 2 if (row, column) in dead else 1,
                TraceField.TRACE_SAMPLE_INTERVAL: 4000,
            }
            file.trace[number] = CUBE[row, column].astype(file.dtype)
    return path


def load(path, **choices):
    source = open_source(path, **choices)
    return source.read(whole(source.shape))


@pytest.mark.parametrize("places", [PLACES, PLACES[::-1], sorted(PLACES, key=lambda place: place[::-1])])
@pytest.mark.parametrize("endian", ["big", "little"])
@pytest.mark.parametrize("sample_format", [1, 2, 3, 5])
def test_any_order_and_encoding_gives_one_cube_and_the_same_bytes(tmp_path, places, endian, sample_format):
    path = survey(tmp_path / "a.sgy", places, endian=endian, sample_format=sample_format)
    np.testing.assert_array_equal(load(path), CUBE)
    assert open_source(path).write(CUBE, whole(CUBE.shape), tmp_path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("endian", ["big", "little"])
def test_missing_and_dead_traces_are_gaps_and_come_back_live(tmp_path, endian):
    places = [place for place in PLACES if place[0] != 2 and place != (0, 0)]
    path = survey(tmp_path / "a.sgy", places, dead=[(1, 1)], endian=endian)
    expected = CUBE.copy()
    expected[2] = expected[0, 0] = expected[1, 1] = np.nan
    np.testing.assert_array_equal(load(path), expected)
    with segyio.open(open_source(path).write(CUBE, whole(CUBE.shape), tmp_path), endian=endian) as file:
        np.testing.assert_array_equal(segyio.tools.cube(file), CUBE)
        assert (list(file.ilines), list(file.xlines)) == ([100, 102, 104, 106], [7, 8, 9, 10, 11])
        assert set(file.attributes(TraceField.TraceIdentificationCode)[:]) == {1}
        assert list(file.attributes(TraceField.CDP_X)[:]) == [5000 + 30 * row - 10 * column for row, column in PLACES]
        assert b"A SURVEY" in file.text[0]


def test_unrecovered_traces_stay_dead_and_integers_clip(tmp_path):
    values = CUBE * 1000
    values[1, 2] = np.nan
    target = open_source(survey(tmp_path / "a.sgy", sample_format=3)).write(values, whole(CUBE.shape), tmp_path)
    np.testing.assert_array_equal(load(target), values.clip(-32768, 32767))
    with segyio.open(target) as file:
        assert file.header[7][TraceField.TraceIdentificationCode] == 2


def test_a_zeroed_trace_is_dead(tmp_path):
    with segyio.open(survey(tmp_path / "a.sgy"), "r+") as file:
        file.trace[6] = np.zeros(8, np.float32)
    assert np.argwhere(np.isnan(load(tmp_path / "a.sgy")).any(axis=2)).tolist() == [[1, 1]]


def test_a_crop_keeps_its_times_and_line_numbers(tmp_path):
    region = (slice(1, 4, 2), slice(2, 5, 1), slice(3, 8, 2))
    with segyio.open(open_source(survey(tmp_path / "a.sgy")).write(CUBE[region], region, tmp_path)) as file:
        assert (list(file.ilines), list(file.xlines), list(file.samples)) == ([102, 106], [9, 10, 11], [12, 20, 28])


def test_other_geometries(tmp_path):
    np.testing.assert_array_equal(load(survey(tmp_path / "old.sgy", lines=(9, 21))), CUBE)
    np.testing.assert_array_equal(load(survey(tmp_path / "line.sgy", lines=())), CUBE.reshape(1, 20, 8))
    with pytest.raises(InputError, match="several traces share"):
        open_source(survey(tmp_path / "twice.sgy", PLACES * 2))


def test_the_three_f3_encodings_give_one_cube(shared):
    expected = segyio.tools.cube(str(shared / "data/seismic/f3.sgy"))
    for name in ("seismic/f3.sgy", "formats/Format1msb.sgy", "formats/derived_f3_crossline_sorted.sgy"):
        np.testing.assert_array_equal(load(shared / "data" / name), expected)


def test_f3_with_dead_traces_comes_back_filled(shared, tmp_path):
    source = open_source(shared / "data/formats/f3-withdead.sgy")
    cube = source.read(whole(source.shape))
    assert np.isfinite(cube).all(axis=2).sum() == 239
    filled = np.nan_to_num(cube, nan=5)
    with segyio.open(source.write(filled, whole(source.shape), tmp_path)) as file:
        np.testing.assert_array_equal(segyio.tools.cube(file), filled)
        with segyio.open(shared / "data/seismic/f3.sgy") as complete:
            # Decimetres: within 1 m on a 25 m grid. This file's own coordinates were rounded.
            for field in (TraceField.CDP_X, TraceField.CDP_Y):
                np.testing.assert_allclose(file.attributes(field)[:], complete.attributes(field)[:], atol=10, rtol=0)


def test_prestack_offsets_are_listed(shared):
    path = shared / "data/formats/small-ps.sgy"
    with pytest.raises(InputError, match=r"offsets 1, 2.*data\.volume"):
        open_source(path)
    np.testing.assert_array_equal(load(path, volume=1), segyio.tools.cube(str(path))[:, :, 1])
