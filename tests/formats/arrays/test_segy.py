import struct

import numpy as np
import pytest
import segyio
from segyio import TraceField

from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, open_source

CUBE = np.random.default_rng(0).integers(-999, 999, (4, 5, 8)).astype(np.float32)
PLACES = list(np.ndindex(4, 5))


def survey(path, places=PLACES, dead=(), endian="big", sample_format=1, lines=(189, 193), interval=4000):
    spec = segyio.spec()
    spec.format, spec.endian, spec.samples, spec.tracecount = (
        sample_format,
        endian,
        np.arange(8) * interval / 1000,
        len(places),
    )
    with segyio.create(str(path), spec) as file:
        file.text[0] = segyio.tools.create_text_header({1: "A SURVEY"})
        for number, (row, column) in enumerate(places):
            file.header[number] = dict(zip(lines, (100 + 2 * row, 7 + column), strict=False)) | {
                TraceField.CDP_X: 5000 + 30 * row - 10 * column,
                TraceField.TraceIdentificationCode: 2 if (row, column) in dead else 1,
                TraceField.TRACE_SAMPLE_INTERVAL: interval,
            }
            file.trace[number] = CUBE[row, column].astype(file.dtype)
    return path


def load(path, **choices):
    return open_source(path, **choices).read()


@pytest.mark.parametrize("places", [PLACES, PLACES[::-1], sorted(PLACES, key=lambda place: place[::-1])])
@pytest.mark.parametrize("endian", ["big", "little"])
@pytest.mark.parametrize("sample_format", [1, 2, 3, 5])
def test_any_order_and_encoding_gives_one_cube_and_the_same_bytes(tmp_path, places, endian, sample_format):
    path = survey(tmp_path / "a.sgy", places, endian=endian, sample_format=sample_format)
    np.testing.assert_array_equal(load(path), CUBE)
    assert open_source(path).write(CUBE, (), tmp_path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("endian", ["big", "little"])
def test_missing_and_dead_traces_are_gaps_and_come_back_live(tmp_path, endian):
    places = [place for place in PLACES if place[0] != 2 and place != (0, 0)]
    path = survey(tmp_path / "a.sgy", places, dead=[(1, 1)], endian=endian)
    expected = CUBE.copy()
    expected[2] = expected[0, 0] = expected[1, 1] = np.nan
    np.testing.assert_array_equal(load(path), expected)
    with segyio.open(open_source(path).write(CUBE, (), tmp_path), endian=endian) as file:
        np.testing.assert_array_equal(segyio.tools.cube(file), CUBE)
        assert (list(file.ilines), list(file.xlines)) == ([100, 102, 104, 106], [7, 8, 9, 10, 11])
        assert set(file.attributes(TraceField.TraceIdentificationCode)[:]) == {1}
        assert list(file.attributes(TraceField.CDP_X)[:]) == [5000 + 30 * row - 10 * column for row, column in PLACES]
        assert b"A SURVEY" in file.text[0]


def test_unrecovered_traces_stay_dead_and_integers_clip(tmp_path):
    values = CUBE * 1000
    values[1, 2] = np.nan
    target = open_source(survey(tmp_path / "a.sgy", sample_format=3)).write(values, (), tmp_path)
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


def changed(path, **fields):
    with segyio.open(path, "r+", ignore_geometry=True) as file:
        for number in range(file.tracecount):
            file.header[number].update({getattr(TraceField, name): value(number) for name, value in fields.items()})
    return path


def header_values(path, field):
    with segyio.open(path, ignore_geometry=True) as file:
        return file.attributes(field)[:].tolist()


def test_a_place_without_a_trace_that_stays_empty_is_not_written(tmp_path):
    source = open_source(survey(tmp_path / "a.sgy", PLACES[2:], dead=[(1, 1)]))
    assert source.write(source.read(), (), tmp_path).read_bytes() == source.path.read_bytes()
    values = source.read()
    values[0, 1] = 5
    assert header_values(source.write(values, (), tmp_path), 193) == [7 + place[1] for place in PLACES[1:]]


def test_each_trace_keeps_its_own_delay(tmp_path):
    source = open_source(changed(survey(tmp_path / "a.sgy"), DelayRecordingTime=lambda number: 100 * (number // 5)))
    region = (slice(1, 4), slice(0, 1), slice(2, 8))
    assert header_values(source.write(CUBE[region], region, tmp_path), 109) == [108, 208, 308]
    assert "0 to 300 ms" in source.notes[0]


@pytest.mark.parametrize("delay, start, losses", [(0, 1.5, 0), (9000, 9002, 1)])
def test_a_start_between_milliseconds_is_stated_or_named(tmp_path, delay, start, losses):
    path = survey(tmp_path / "a.sgy", interval=250)
    source = open_source(changed(path, DelayRecordingTime=lambda _: delay, MuteTimeEND=lambda _: 7))
    region = (slice(None), slice(None), slice(6, 8))
    assert len(source.check_writable(region)) == losses
    with segyio.open(source.write(CUBE[region], region, tmp_path)) as file:
        assert file.samples.tolist() == [start, start + 0.25]
        assert file.header[3][TraceField.MuteTimeEND] == (7 if losses else 70)


def test_revision_2_fields_follow_the_result(tmp_path):
    path = survey(tmp_path / "a.sgy", PLACES[1:])
    content = bytearray(path.read_bytes())
    struct.pack_into(">Id", content, 3268, 8, 4000)
    struct.pack_into(">B11xQ", content, 3500, 2, 19)
    path.write_bytes(content)
    region = (slice(None), slice(None), slice(0, 8, 2))
    restored = open_source(path).write(CUBE[region], region, tmp_path).read_bytes()
    assert (*struct.unpack_from(">Id", restored, 3268), *struct.unpack_from(">Q", restored, 3512)) == (4, 8000, 20)
    path.write_bytes(content[: -(240 + 32)])
    with pytest.raises(InputError, match="18 of 19 traces"):
        open_source(path)


@pytest.mark.parametrize("wiped", [["CDP_X"], ["CDP_X", "INLINE_3D", "CROSSLINE_3D"]])
def test_coordinates_are_fitted_on_live_traces_only(tmp_path, wiped):
    with segyio.open(survey(tmp_path / "a.sgy", PLACES[:-1], dead=[(0, 0)]), "r+", ignore_geometry=True) as file:
        file.trace[1] = np.zeros(8, np.float32)
        for number in (0, 1):
            file.header[number].update({getattr(TraceField, name): 0 for name in wiped})
    target = open_source(tmp_path / "a.sgy").write(CUBE, (), tmp_path)
    assert header_values(target, TraceField.CDP_X) == [5000 + 30 * row - 10 * col for row, col in PLACES]
    assert set(header_values(target, TraceField.TraceIdentificationCode)) == {1}


@pytest.mark.parametrize("lines, given", [((9, 21), None), ((5, 21), None), ((197, 233), None), ((73, 77), (73, 77))])
def test_line_numbers_at_other_bytes(tmp_path, lines, given):
    source = open_source(
        survey(tmp_path / "a.sgy", PLACES[:6] + PLACES[7:], lines=lines), hints=Hints(line_bytes=given)
    )
    assert np.argwhere(np.isnan(source.read()[..., 0])).tolist() == [[1, 1]]
    with segyio.open(source.write(CUBE, (), tmp_path), iline=lines[0], xline=lines[1]) as file:
        np.testing.assert_array_equal(segyio.tools.cube(file), CUBE)


def test_headers_that_place_nothing_name_the_key(tmp_path):
    source = open_source(survey(tmp_path / "line.sgy", PLACES[:5], lines=()))
    np.testing.assert_array_equal(source.read(), CUBE[:1])
    assert "data.line_bytes" in source.notes[0]
    wild = changed(survey(tmp_path / "wild.sgy"), INLINE_3D=lambda number: number // 5 + 10**9 * (number == 19))
    for path, given in (
        (survey(tmp_path / "twice.sgy", PLACES * 2), None),
        (wild, None),
        (wild, (1, 5)),
        (wild, (1, 238)),
    ):
        with pytest.raises(InputError, match=r"data\.line_bytes"):
            open_source(path, hints=Hints(line_bytes=given))


@pytest.mark.parametrize(
    "fields, shape",
    [
        ({"INLINE_3D": lambda n: 100 + n, "CROSSLINE_3D": lambda n: 300 - n}, (1, 20)),
        ({"INLINE_3D": lambda n: 100 + abs(n - 12) // 2, "CROSSLINE_3D": lambda n: 200 + 2 * n // 3}, (1, 20)),
        ({"FieldRecord": lambda n: (n // 5) ** 2, "TraceNumber": lambda n: n % 5, "CDP": lambda n: n - n // 5}, (4, 5)),
        ({"CDP": lambda n: int(n**0.5), "offset": lambda n: 7 * n}, (5, 7)),
        ({"INLINE_3D": lambda n: 1 + n // 10, "CROSSLINE_3D": lambda n: n // 2 % 5, "offset": lambda n: n}, (10, 2)),
    ],
)
def test_lines_and_gathers_get_no_new_traces(tmp_path, fields, shape):
    source = open_source(changed(survey(tmp_path / "a.sgy", lines=()), **fields))
    assert source.shape == (*shape, 8)
    assert source.write(np.nan_to_num(source.read(), nan=5), (), tmp_path).read_bytes() == source.path.read_bytes()


def test_a_small_survey_with_half_of_its_traces_is_no_line(tmp_path):
    places = [place for place in PLACES if sum(place) % 2]
    assert open_source(survey(tmp_path / "a.sgy", places)).shape == CUBE.shape


def test_a_channel_missing_inside_a_shot_is_added_there(tmp_path):
    places = PLACES[1:7] + PLACES[8:]
    path = changed(survey(tmp_path / "a.sgy", places, lines=(9, 13)), offset=lambda n: 25 * places[n][1])
    source = open_source(path)
    assert source.dims == ("shot", "channel", "time")
    target = source.write(CUBE, (), tmp_path)
    assert header_values(target, TraceField.offset) == [25 * channel for _, channel in PLACES[1:]]
    assert header_values(target, TraceField.CDP_X) == [5000 + 30 * shot - 10 * channel for shot, channel in PLACES[1:]]


@pytest.mark.parametrize("lines", [(189, 193), (9, 21)])
def test_prestack_is_read_whole_and_a_missing_offset_comes_back(tmp_path, lines):
    places = [(place, offset) for place in PLACES for offset in (50, 100, 200)]
    del places[22]
    path = changed(
        survey(tmp_path / "a.sgy", [place for place, _ in places], lines=lines), offset=lambda n: places[n][1]
    )
    source, whole_cube = open_source(path), np.stack([CUBE] * 3, axis=3)
    assert {dim: list(source.coords[dim])[:3] for dim in source.dims} == {
        "inline": [100, 102, 104],
        "crossline": [7, 8, 9],
        "time": [0, 4, 8],
        "offset": [50, 100, 200],
    }
    assert np.argwhere(np.isnan(source.read()[:, :, 0])).tolist() == [[1, 2, 1]]
    with segyio.open(source.write(whole_cube, (), tmp_path), iline=lines[0], xline=lines[1]) as file:
        np.testing.assert_array_equal(segyio.tools.cube(file), np.moveaxis(whole_cube, 3, 2))


def test_the_three_f3_encodings_give_one_cube(shared):
    expected = segyio.tools.cube(str(shared / "data/seismic/f3.sgy"))
    for name in ("seismic/f3.sgy", "formats/Format1msb.sgy", "formats/derived_f3_crossline_sorted.sgy"):
        np.testing.assert_array_equal(load(shared / "data" / name), expected)


def test_f3_with_dead_traces_comes_back_filled(shared, tmp_path):
    source = open_source(shared / "data/formats/f3-withdead.sgy")
    cube = source.read()
    assert np.isfinite(cube).all(axis=2).sum() == 239
    filled = np.nan_to_num(cube, nan=5)
    with segyio.open(source.write(filled, (), tmp_path)) as file:
        np.testing.assert_array_equal(segyio.tools.cube(file), filled)
        with segyio.open(shared / "data/seismic/f3.sgy") as complete:
            # Decimetres: within 1 m on a 25 m grid. This file's own coordinates were rounded.
            for field in (TraceField.CDP_X, TraceField.CDP_Y):
                np.testing.assert_allclose(file.attributes(field)[:], complete.attributes(field)[:], atol=10, rtol=0)


def weighted_cube(path):
    with segyio.open(path) as file:
        exponents = file.attributes(TraceField.TraceWeightingFactor)[:].reshape(4, 5, 1)
        return segyio.tools.cube(file) * 2.0**-exponents, exponents


@pytest.mark.parametrize("sample_format", [2, 3])
def test_weighting_factors_are_applied_and_changed_to_hold_a_fill(tmp_path, sample_format):
    path = survey(tmp_path / "a.sgy", dead=[(2, 2)], sample_format=sample_format)
    with segyio.open(path, "r+") as file:
        for number in np.delete(np.arange(20), 12).tolist():
            file.header[number] = {TraceField.TraceWeightingFactor: 20 + number % 4}
    source, (values, before) = open_source(path), weighted_cube(path)
    np.testing.assert_array_equal(np.delete(source.read(), 2, 0), np.delete(values, 2, 0))
    values[2, 2], values[0, 1, 3] = values[1, 2], 3000
    found, exponents = weighted_cube(source.write(values, (), tmp_path))
    assert np.argwhere(exponents != before)[:, :2].tolist() == [[0, 1], [2, 2]]
    assert (np.abs(found - values) <= 2.0**-exponents / 2).all()
    np.testing.assert_array_equal(found[1:], values[1:])


def test_floats_have_no_weighting_factor(tmp_path):
    with segyio.open(path := survey(tmp_path / "a.sgy", sample_format=5), "r+") as file:
        file.header[3] = {TraceField.TraceWeightingFactor: 4}
    np.testing.assert_array_equal(load(path), CUBE)


@pytest.mark.parametrize("channels", [(1, 2), (3, 4)], ids=["own numbers", "numbers of the data's channels"])
def test_auxiliary_traces_are_out_of_the_fit_and_stay(run, tmp_path, channels):
    shots, receivers, times = np.ogrid[:6, :12, :30]
    truth = np.sin(times / 3 + receivers / 9 + shots / 11).astype(np.float32)
    spec = segyio.spec()
    spec.format, spec.samples, spec.tracecount = 5, range(30), 6 * 14
    with segyio.create("shots.sgy", spec) as file:
        for number, (shot, place) in enumerate(np.ndindex(6, 14)):
            code, channel = ((4, 9)[place], channels[place]) if place < 2 else (1, place + 1)
            file.header[number] = {9: shot + 1, 13: channel, 29: code, 37: 25 * place}
            trace = truth[shot, place - 2] * ((shot, place) != (3, 2)) if place > 1 else np.full(30, 500 * place)
            file.trace[number] = trace.astype(np.float32)
    done = run("mode=restore data=file data.path=shots.sgy solver=gp")
    with segyio.open(done.folder / "restored.sgy", ignore_geometry=True) as file:
        traces, codes = file.trace.raw[:].reshape(6, 14, 30), file.attributes(29)[:].reshape(6, 14)
    assert (codes == [4, 9, *[1] * 12]).all() and (traces[:, :2] == [[0], [500]]).all()
    np.testing.assert_allclose(traces[:, 2:], truth, atol=0.1)


def test_the_free_bytes_of_revision_0_may_hold_anything(tmp_path):
    content = bytearray(survey(tmp_path / "a.sgy").read_bytes())
    content[3500:3600] = b" " * 100
    (tmp_path / "a.sgy").write_bytes(content)
    source = open_source(tmp_path / "a.sgy")
    np.testing.assert_array_equal(source.read(), CUBE)
    assert "3505" in source.check_writable(())[0]
    np.testing.assert_array_equal(segyio.tools.cube(source.write(CUBE + 0.5, (), tmp_path)), CUBE + 0.5)
