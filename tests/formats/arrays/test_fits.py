import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.formats.regions import whole

CUBE = np.random.default_rng(0).integers(1, 60000, (5, 12, 14)).astype(np.uint16)
CROP = np.s_[1:5:2, 3:11:2, 2:13:3]
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CTYPE3": "FREQ", "CRVAL1": 80.0, "CRVAL2": -5.0, "CRVAL3": 1e9}
SKY |= {"CRPIX1": 7.0, "CRPIX2": 6.5, "CRPIX3": 1.0}
INCREMENTS = {"CDELT1": -0.01, "CDELT2": 0.02, "CDELT3": 1e6}


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz", "a.fit.gz", "a.fts.gz", "a.fits.fz"])
@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_one_unit_is_repaired_and_the_others_stay(tmp_path, name, dtype):
    image, noise = fits.CompImageHDU if name.endswith("fz") else fits.ImageHDU, np.sqrt(CUBE[0], dtype="f4")
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1.5, 2.5])], name="STARS")
    science = image(CUBE.astype(dtype), name="SCI")
    science.header.update(OBJECT="M42", DATAMAX=60000)
    units = [fits.PrimaryHDU(), science, image(noise, name="ERR"), table, image(CUBE[1], name="DQ")]
    fits.HDUList(units).writeto(tmp_path / name, checksum=True)
    with pytest.raises(InputError, match=r"data\.variable: SCI \(5×12×14\), ERR"):
        open_source(tmp_path / name)
    source = open_source(tmp_path / name, "sci")
    values = source.read().astype(float)
    np.testing.assert_array_equal(values, fits.getdata(tmp_path / name, "SCI"))
    assert open_source(tmp_path / name, "2").shape == noise.shape
    values[1, 2, 3] = 65000
    target = source.write(values, (), tmp_path / "out")
    assert target.name == name.replace("a", "restored", 1)
    with fits.open(target) as file:
        np.testing.assert_array_equal(file["SCI"].data, values)
        assert file["SCI"].data.dtype.str[1:] == dtype
        assert (file["SCI"].header["OBJECT"], file["SCI"].header["DATAMAX"]) == ("M42", 65000)
        for other in ("ERR", "DQ"):
            np.testing.assert_array_equal(file[other].data, fits.getdata(tmp_path / name, other))
        assert file["STARS"].data["flux"].tolist() == [1.5, 2.5]
    with fits.open(target, disable_image_compression=True) as file:
        assert all(hdu.verify_checksum() and hdu.verify_datasum() for hdu in file)


def test_blank_is_a_gap_and_the_scaling_grows_to_hold_a_fill(tmp_path):
    hdu = fits.PrimaryHDU(np.where(CUBE < 3000, -32768, CUBE - 30000.0).astype(np.int16))
    hdu.header.update(BSCALE=0.5, BZERO=100, BLANK=-32768)
    hdu.writeto(tmp_path / "a.fits")
    source = open_source(tmp_path / "a.fits")
    values = source.read()
    np.testing.assert_array_equal(values, np.where(CUBE < 3000, np.nan, (CUBE - 30000.0) / 2 + 100))
    values[0, 0, 0] = 30000
    assert source.storable(values, whole(values.shape)) is values
    target = source.write(values, (), tmp_path / "out")
    header = fits.getheader(target)
    assert header["BITPIX"] == 16 and 0.5 < header["BSCALE"] < 0.7
    np.testing.assert_allclose(fits.getdata(target), values, rtol=0, atol=0.51 * header["BSCALE"])


@pytest.mark.parametrize(
    "matrix",
    [
        INCREMENTS,
        INCREMENTS | {"CROTA2": 30.0},
        INCREMENTS | {"PC1_2": 0.3, "PC2_1": -0.3},
        {"CD1_1": -0.01, "CD1_2": 0.003, "CD2_1": 0.002, "CD2_2": 0.02, "CD3_3": 1e6},
    ],
)
def test_a_crop_keeps_each_pixel_in_its_place_on_the_sky(tmp_path, matrix):
    header = fits.Header(SKY | matrix)
    fits.HDUList([fits.PrimaryHDU(CUBE, header), fits.ImageHDU(CUBE + 1, name="DQ")]).writeto(tmp_path / "a.fits")
    source = open_source(tmp_path / "a.fits", "PRIMARY")
    assert source.roles == ("band", "space", "space") and not source.check_writable(CROP)
    with fits.open(source.write(source.read(CROP), CROP, tmp_path / "out")) as file:
        np.testing.assert_array_equal(file[0].data, CUBE[CROP])
        np.testing.assert_array_equal(file["DQ"].data, CUBE[CROP] + 1)
        place = WCS(file[0].header).array_index_to_world_values(1, 2, 3)
    np.testing.assert_allclose(place, WCS(header).array_index_to_world_values(3, 7, 11), rtol=1e-12)


def test_a_file_without_a_whole_image_is_refused(tmp_path):
    fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1.5])], name="STARS").writeto(tmp_path / "a.fits")
    with pytest.raises(InputError, match=r"no numeric array.*STARS"):
        open_source(tmp_path / "a.fits")
    fits.writeto(path := tmp_path / "b.fits", CUBE)
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match="truncated"):
        open_source(path)
