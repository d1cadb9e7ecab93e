"""Matplotlib's usual font, in a form that is quick to embed in a PDF."""

import functools
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontProperties, findfont, fontManager

_USUAL, _PLAIN = "DejaVu Sans", "DejaVu Sans Plain"
#: Each PDF would parse these to cut out its own letters, which took most of its time. The `kern` table still kerns.
_LAYOUT_TABLES = ("GDEF", "GPOS", "GSUB", "MATH")


def font_settings() -> dict[str, str]:
    """For `matplotlib.rc_context`. A font that the user has set stays."""
    usual = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    if not (usual.exists() and usual.samefile(findfont(FontProperties()))):
        return {}
    _register_plain(usual)
    return {"font.family": _PLAIN}


@functools.cache
def _register_plain(usual: Path) -> TemporaryDirectory[str]:
    """The cache keeps the folder until the process ends."""
    folder = TemporaryDirectory(prefix="trpca-font-", ignore_cleanup_errors=True)
    with TTFont(usual, recalcTimestamp=False) as font:
        for table in _LAYOUT_TABLES:
            if table in font:
                del font[table]
        font.save(path := Path(folder.name, usual.name))
    # Its other faces, such as bold, stay as they are.
    faces = [face for face in fontManager.ttflist if face.name == _USUAL]
    fontManager.ttflist += [
        replace(face, name=_PLAIN, fname=str(path) if usual.samefile(face.fname) else face.fname)
        for face in faces
        if Path(face.fname).parent == usual.parent
    ]
    return folder
