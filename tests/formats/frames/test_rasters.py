"""GeoTIFF, ENVI and folders of scenes, checked with GDAL, tifffile and raw bytes."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, open_source

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

BANDS = np.random.default_rng(0).integers(1, 200, (5, 12, 16), dtype=np.uint8)
HOLES = np.random.default_rng(1).random((12, 16)) < 0.1
GRID = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500000, 0, -10, 4000000)}
CROP = np.s_[2:11, 3::2, 3:5]


def save(path, bands, describe=lambda dataset: None, **options):
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **GRID | options) as dataset:
        describe(dataset)
        dataset.write(bands)
    return path


def filled(value):
    return lambda values: np.nan_to_num(values, nan=value)


def describe_bands(dataset):
    dataset.descriptions, dataset.units = list("abcde"), list("vwxyz")
    dataset.scales, dataset.offsets = [0.1, 0.2, 0.3, 0.4, 0.5], [0, -1, -2, -3, -4]
    dataset.update_tags(sensor="MSI", AREA_OR_POINT="Point")
    for band in dataset.indexes:
        dataset.update_tags(band, "IMAGERY", CENTRAL_WAVELENGTH_UM=band)
        dataset.update_tags(band, gain=band, STATISTICS_MEAN=5)


@pytest.mark.parametrize("region", [np.s_[:, :, :], CROP])
def test_bands_keep_their_own_names_scales_and_place(tmp_path, load, rewrite, region):
    path = save(tmp_path / "a.tif", np.where(HOLES, -9999, BANDS.astype("i2")), describe_bands, nodata=-9999)
    scales, offsets = np.arange(1, 6) / 10, -np.arange(5)
    np.testing.assert_allclose(
        load(path), np.where(HOLES[..., None], np.nan, BANDS.T.swapaxes(0, 1) * scales + offsets)
    )
    numbers = list(range(1, 6))[region[2]]
    with rasterio.open(path) as old, rasterio.open(rewrite(path, filled(20), region)) as new:
        for name in ("descriptions", "units", "scales", "offsets", "nodatavals", "dtypes"):
            assert getattr(new, name) == getattr(old, name)[region[2]]
        assert (new.tags(), new.crs) == (old.tags(), old.crs)
        assert [new.tags(band) for band in new.indexes] == [{"gain": str(band)} for band in numbers]
        assert new.tags(1, "IMAGERY") == old.tags(numbers[0], "IMAGERY")
        assert new.xy(1, 2) == old.xy(range(12)[region[0]][1], range(16)[region[1]][2])
        expected = np.where(HOLES, np.rint((20 - offsets) / scales)[:, None, None], BANDS)
        np.testing.assert_array_equal(new.read(), expected[region[2], region[0], region[1]])
        assert (open_source(path).affine @ [3, 5, 1, 1]).tolist() == [*old.xy(3, 5), 1, 1]


def test_fill_names_a_stored_number_of_a_scaled_scene(tmp_path, load):
    path = save(tmp_path / "a.tif", BANDS * ~HOLES, describe_bands)
    assert (load(path, hints=Hints(fill=0))[HOLES] == 0).all()


@pytest.mark.parametrize("nodata, value, expected", [(0, -3, 1), (0, 0.4, 1), (255, 300, 254), (220, 219.8, 219)])
def test_a_fill_never_lands_on_the_no_data_value(tmp_path, rewrite, nodata, value, expected):
    path = save(tmp_path / "a.tif", np.where(HOLES, nodata, BANDS[:4]), nodata=nodata, photometric="RGB")
    np.testing.assert_array_equal(tifffile.imread(rewrite(path, filled(value)))[HOLES], expected)


@pytest.mark.parametrize("region", [np.s_[:, :], np.s_[:9, 1:]])
@pytest.mark.parametrize("mark", ["internal", "beside", "alpha", "nodata", "nan"])
def test_each_mark_of_a_gap_is_read_and_stays_only_on_what_is_left_empty(tmp_path, load, rewrite, mark, region):
    gaps, collar, path = HOLES.copy(), np.zeros_like(HOLES), tmp_path / "a.tif"
    gaps[:2] = collar[:2] = True
    bands = BANDS[:3] * ~gaps
    if mark in ("internal", "beside"):
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=mark == "internal"):
            save(path, bands, lambda dataset: dataset.write_mask(~gaps))
    elif mark == "alpha":
        save(path, np.vstack([bands, [np.uint8(255) * ~gaps]]), photometric="RGB", alpha="YES")
    else:
        save(path, bands, nodata=0) if mark == "nodata" else save(path, np.where(gaps, np.nan, bands), nodata=np.nan)
    np.testing.assert_array_equal(np.isnan(load(path)), np.dstack([gaps] * 3))
    target = rewrite(path, lambda values: np.where(collar[region][..., None], np.nan, filled(77)(values)), region)
    with rasterio.open(target) as new:
        np.testing.assert_array_equal(new.read_masks(1) == 0, collar[region])
        np.testing.assert_array_equal(new.read(2)[2:], np.where(gaps, 77, BANDS[1])[region][2:])


@pytest.mark.parametrize("region", [np.s_[:, :], np.s_[1:, 1:]])
def test_a_map_of_classes_keeps_its_palette_and_gains_no_class(tmp_path, load, rewrite, region):
    classes = np.where(HOLES, 255, np.uint8([10, 40])[BANDS[:1] % 2])
    palette = {10: (0, 99, 0, 255), 20: (90, 99, 90, 255), 40: (200, 99, 255, 255), 255: (80, 99, 80, 0)}
    path = save(tmp_path / "a.tif", classes, lambda dataset: dataset.write_colormap(1, palette), nodata=255)
    np.testing.assert_array_equal(np.isnan(load(path)), np.dstack([HOLES] * 3))
    with rasterio.open(rewrite(path, filled(80), region)) as new:
        assert (new.nodata, new.colorinterp, new.colormap(1)[20]) == (255, (ColorInterp.palette,), palette[20])
        np.testing.assert_array_equal(new.read(1), np.where(HOLES, 10, classes[0])[region])


def test_control_points_follow_a_crop(tmp_path, rewrite):
    points = [GroundControlPoint(4.5, 7.5, 11, 48, 0), GroundControlPoint(2.5, 3.5, 12, 49, 0)]
    path = save(tmp_path / "a.tif", BANDS, gcps=points, crs="EPSG:4326", transform=None)
    with rasterio.open(rewrite(path, region=CROP)) as new:
        assert [(point.row, point.col, point.x) for point in new.gcps[0]] == [(2.5, 2.5, 11), (0.5, 0.5, 12)]
        assert new.gcps[1] == "EPSG:4326"


def test_rational_polynomials_follow_a_crop(tmp_path, rewrite):
    one, east, north = np.eye(20)[:3].tolist()
    rpcs = RPC(0, 1, 40, 1, one, north, 6, 6, 10, 1, one, east, 8, 8)
    path = save(tmp_path / "a.tif", BANDS, rpcs=rpcs, crs=None, transform=None)
    target = rewrite(path, region=CROP)
    with rasterio.open(target) as new, RPCTransformer(new.rpcs) as after, RPCTransformer(rpcs) as before:
        assert after.xy(1, 2) == pytest.approx(before.xy(3, 7))


@pytest.mark.parametrize("driver", ["GTiff", "COG"])
def test_overviews_show_the_repair_and_the_layout_stays(tmp_path, rewrite, driver):
    large = np.tile(BANDS[:1], (1, 30, 20))
    large[:, :64, :64] = 0
    save(tmp_path / "b.tif", large, lambda dataset: dataset.build_overviews([2]), nodata=0)
    options = {"blocksize": 128} if driver == "COG" else {"copy_src_overviews": True, "tiled": True}
    rasterio.shutil.copy(tmp_path / "b.tif", tmp_path / "a.tif", driver, compress="deflate", predictor=2, **options)
    target = rewrite(tmp_path / "a.tif", filled(77))
    with rasterio.open(tmp_path / "a.tif") as old, rasterio.open(target) as new:
        assert (new.tags(ns="IMAGE_STRUCTURE"), new.profile) == (old.tags(ns="IMAGE_STRUCTURE"), old.profile)
    assert (tifffile.imread(target, level=1)[:32, :32] == 77).all()
    assert [path.name for path in target.parent.iterdir()] == ["restored.tif"]


def test_a_jpeg_scene_comes_back_exactly(tmp_path, load, rewrite, losses):
    path = save(tmp_path / "a.tif", np.tile(BANDS[:3], (1, 4, 1)), compress="jpeg", photometric="YCBCR")
    np.testing.assert_array_equal(tifffile.imread(rewrite(path))[1:], load(path)[1:])
    assert "Deflate" in losses(path)


def test_a_world_file_places_a_plain_tiff(tmp_path, rewrite):
    tifffile.imwrite(tmp_path / "a.tif", BANDS[0])
    (tmp_path / "a.tfw").write_text("10\n0\n0\n-10\n105\n895\n")
    for region, corner in (((), (100, 900)), (np.s_[2:, 3:], (130, 880))):
        with rasterio.open(rewrite(tmp_path / "a.tif", region=region)) as new:
            assert new.xy(0, 0, offset="ul") == corner


@pytest.mark.parametrize("name", ["a.tif", "a.tif.msk", "a.tif.OVR", "metadata"])
def test_a_file_cannot_make_gdal_open_another(tmp_path, name):
    other, path = save(tmp_path / "other.tif", BANDS), save(tmp_path / "a.tif", BANDS)
    if name == "metadata":
        save(path, BANDS, lambda dataset: dataset.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(other)))
    else:
        rasterio.shutil.copy(other, tmp_path / "link.vrt", "VRT")
        (tmp_path / "link.vrt").replace(tmp_path / name)
    with pytest.raises(InputError, match=r"not what its extension says|no plain mask|OVERVIEW_FILE"):
        open_source(path)


def envi(path, interleave="bsq", order=">", header=None, shape=BANDS.shape):
    cube = np.where(HOLES, -1, BANDS.astype("i2")).astype(f"{order}i2")
    path.write_bytes(
        b"lead" + cube.transpose({"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave]).tobytes()
    )
    (header or path.with_suffix(".hdr")).write_text(
        f"ENVI\ndescription = {{Field 7}}\nsamples = {shape[2]}\nlines = {shape[1]}\nbands = {shape[0]}\n"
        f"header offset = 4\ndata type = 2\ninterleave = {interleave}\nbyte order = {int(order == '>')}\n"
        "map info = {UTM, 1, 1, 500000, 4000000, 10, 10, 33, North, WGS-84}\ndata ignore value = -1\n"
        "wavelength units = Nanometers\nwavelength = {400, 450.5,\n 500, 550, 600}\nfwhm = {1, 2, 3, 4, 5}\n"
        "band names = {a, b, c, d, e}\nbbl = {1, 1, 1, 0, 1}\nsensor type = AVIRIS\ndefault bands = {5, 4, 1}\n"
        "data gain values = {1, 1, 1, 1, 0.5}\n"
    )
    return path


@pytest.mark.parametrize("interleave, order", [("bsq", "<"), ("bil", ">"), ("bip", "<")])
@pytest.mark.parametrize(
    "data, header, named",
    [
        ("a.img", "a.hdr", "a.hdr"),
        ("a.dat", "a.dat.hdr", "a.dat"),
        ("a", "a.hdr", "a"),
        ("a.bil", "a.bil.hdr", "a.bil.hdr"),
    ],
)
def test_an_envi_cube_is_patched_and_its_header_kept(tmp_path, load, rewrite, interleave, order, data, header, named):
    envi(tmp_path / data, interleave, order, tmp_path / header)
    expected = np.where(HOLES, np.nan, BANDS).transpose(1, 2, 0) * [1, 1, 1, 1, 0.5]
    np.testing.assert_array_equal(load(tmp_path / named), expected)
    assert open_source(tmp_path / named).coords["band"].tolist() == [400, 450.5, 500, 550, 600]
    target = rewrite(tmp_path / named, filled(300))
    np.testing.assert_array_equal(load(target), filled(300)(expected))
    new_data, new_header = sorted(target.parent.iterdir(), key=lambda path: path.suffix == ".hdr")
    assert new_header.read_bytes() == (tmp_path / header).read_bytes()
    before, after = (np.fromfile(path, f"{order}i2") for path in (tmp_path / data, new_data))
    np.testing.assert_array_equal(before != after, before == -1)


def test_an_envi_header_follows_a_crop(tmp_path, load, rewrite):
    path = envi(tmp_path / "a.img", "bil")
    target = rewrite(path, filled(300), CROP)
    np.testing.assert_array_equal(load(target), filled(300)(load(path))[CROP])
    assert sorted(each.name for each in target.parent.iterdir()) == ["restored.hdr", "restored.img"]
    header = "".join(target.with_suffix(".hdr").read_text().split())
    fields = ("wavelength={550,600}", "fwhm={4,5}", "bbl={0,1}", "bandnames={d,e}", "interleave=bil", "=AVIRIS")
    assert [field for field in (*fields, "description={Field7}", "ignorevalue=-1") if field not in header] == []
    with rasterio.open(path) as old, rasterio.open(target) as new:
        assert (new.xy(1, 2), new.crs, new.scales) == (old.xy(3, 7), old.crs, (1, 0.5))


def test_an_envi_cube_that_lacks_a_part_is_refused(tmp_path):
    for shape in ((5, 13, 16), (5, 10**6, 10**6)):
        with pytest.raises(InputError, match=r"a\.img.*truncated"):
            open_source(envi(tmp_path / "a.img", shape=shape))
    (tmp_path / "a.img").rename(tmp_path / "b.img")
    with pytest.raises(InputError, match=r"a\.hdr: it has no data file"):
        open_source(tmp_path / "a.hdr")
    with pytest.raises(InputError, match=r"b\.hdr"):
        open_source(tmp_path / "b.img")


@pytest.mark.parametrize("count", [1, 2])
def test_a_folder_of_scenes_is_a_time_series(tmp_path, rewrite, count):
    folder, names = tmp_path / "scenes", ["S2B_20191230.tif", "S2A_20200104.tif", "S2B_20200109.tif"]
    folder.mkdir()
    for number, name in enumerate(names):
        save(folder / name, BANDS[number : number + count] * ~HOLES, nodata=0)
    source = open_source(folder)
    assert source.roles == ("space", "space", "time", "band")[: 2 + count]
    np.testing.assert_array_equal(source.read().reshape(12, 16, 3, -1)[~HOLES][..., 0].T, BANDS[:3, ~HOLES])
    target = rewrite(folder, filled(77), np.s_[1:, :, 1:])
    assert {path.name for path in target.iterdir()} == set(names[1:])
    with rasterio.open(target / names[2]) as new:
        np.testing.assert_array_equal(new.read(), np.where(HOLES, 77, BANDS[2 : 2 + count])[:, 1:])
        assert new.xy(0, 0) == (500005, 3999985)
    save(folder / names[2], BANDS[:count], transform=GRID["transform"] @ Affine.translation(1, 0))
    with pytest.raises(InputError, match=r"20200109\.tif lies on another grid"):
        open_source(folder)


@pytest.mark.parametrize(
    "names",
    [
        ["ndvi_15-11-2019", "ndvi_05-01-2020", "ndvi_1-2-2020"],
        ["11.15.2019", "01.05.2020", "02.01.2020"],
        ["MYD13.A2019361.061", "MOD13.A2020001.061", "MYD13.A2020009.061"],
        ["b_2019-12-30", "a_2020-01-04", "b_2020-01-09"],
        ["tile_2", "tile_10", "tile_20200101"],
    ],
)
def test_scenes_follow_the_dates_in_their_names(tmp_path, names):
    for name in names:
        save(tmp_path / f"{name}.tif", BANDS[:1])
    assert open_source(tmp_path).coords["scene"] == [f"{name}.tif" for name in names]


def test_scenes_that_could_be_in_two_orders_are_refused(tmp_path):
    for name in ("01-02-2020", "02-01-2020"):
        save(tmp_path / f"{name}.tif", BANDS[:1])
    with pytest.raises(InputError, match="day or the month first"):
        open_source(tmp_path)


def test_a_folder_of_envi_cubes(tmp_path, load, rewrite):
    (tmp_path / "cubes").mkdir()
    for name in ("1.img", "2.img"):
        envi(tmp_path / "cubes" / name)
    np.testing.assert_array_equal(load(rewrite(tmp_path / "cubes", filled(9))), filled(9)(load(tmp_path / "cubes")))


def test_envi_control_points_and_polynomials_follow_a_crop(tmp_path, rewrite):
    path, terms = envi(tmp_path / "a.img"), [6, 8, 40, 10, 0, 6, 8, 1, 1, 1, *np.eye(20)[[2, 0, 1, 0]].ravel()]
    lines = [line for line in path.with_suffix(".hdr").read_text().splitlines() if not line.startswith("map info")]
    lines += ["geo points = {8.5, 5.5, 48, 11, 4.5, 3.5, 49, 12}", f"rpc info = {{{', '.join(map(str, terms))}}}"]
    path.with_suffix(".hdr").write_text("\n".join(lines) + "\n")
    with rasterio.open(path) as old, rasterio.open(rewrite(path, region=CROP)) as new:
        assert [(point.row, point.col, point.x) for point in new.gcps[0]] == [(2.5, 2.5, 11), (0.5, 0.5, 12)]
        with RPCTransformer(old.rpcs) as before, RPCTransformer(new.rpcs) as after:
            assert after.xy(1, 2) == pytest.approx(before.xy(3, 7))


@pytest.mark.parametrize("region", [np.s_[0:12:1, 0:16:1, 0:5:1], np.s_[0:12:1, 0:9:1, 1:4:1]])
@pytest.mark.parametrize("driver, name", [("GTiff", "a.tif"), ("COG", "a.tif"), ("ENVI", "a.img")])
def test_only_the_band_that_cannot_hold_its_fill_gets_a_new_scale(tmp_path, driver, name, region):
    save(tmp_path / "b.tif", np.where(HOLES, 0, BANDS), describe_bands, nodata=0)
    rasterio.shutil.copy(tmp_path / "b.tif", tmp_path / name, driver)
    source = open_source(tmp_path / name)
    values = source.read(region)
    values[0, 0, 2 - region[2].start] = 150
    with rasterio.open(source.write(values, region, tmp_path / "out")) as dataset:
        scales = np.array(dataset.scales)
        found = np.moveaxis(dataset.read(masked=True), 0, 2) * scales + dataset.offsets
    is_kept = np.isclose(scales, [0.1, 0.2, 0.3, 0.4, 0.5][region[2]])
    assert np.flatnonzero(~is_kept).tolist() == [2 - region[2].start]
    np.testing.assert_array_equal(found.mask, np.isnan(values))
    assert (np.abs(found - values) <= np.where(is_kept, 1e-9, 0.501 * scales)).all()
