"""Follow the tutorials in an empty folder, and save the figures that they show in docs/pictures/.

python scripts/draw_manual.py
"""

import contextlib
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"
#: For each picture: its tutorial, the figure that this writes, and the share of the figure's height that is kept.
PICTURES = {
    "table-slices": ("table", "table/figures/slices.png", 0.283),
    "method-width": ("method", "first/figures/width.png", 1),
    "method-results": ("method", "first/figures/results.png", 1),
    "repair-picture": ("repair", "repair/figures/slices.png", 1),
    "repair-table": ("repair", "weather.png", 1),
}
WIDTH = 1000


def follow(text: str, run: Callable[[list[str]], object]) -> dict[str, object]:
    """Do what a page says, in the current folder, and return the names that its Python code defines.

    A block that follows "`name`:" is saved under that name. `run` gets the arguments of each `trpca-run` command.
    """
    names: dict[str, object] = {}
    for file, language, code in re.findall(r"(?:`([\w/.]+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in re.findall(r"^trpca-run .*", code, re.MULTILINE):
                run(shlex.split(line, comments=True)[1:])
    return names


def save(picture: Image.Image, name: str) -> None:
    picture = picture.convert("RGB")
    picture.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(DOCS / "pictures" / f"{name}.png", optimize=True)


def before_and_after() -> Image.Image:
    before, after = (Image.open(file) for file in ("photo.png", "repair/restored.png"))
    pair = Image.new("RGB", (2 * before.width + 8, before.height), "white")
    pair.paste(before)
    pair.paste(after, (before.width + 8, 0))
    return pair


def run_if_it_draws(words: list[str]) -> None:
    if any(word.startswith("output_dir=") for word in words):
        subprocess.run(["trpca-run", *words], check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for tutorial in dict.fromkeys(tutorial for tutorial, *_ in PICTURES.values()):
            follow((DOCS / f"tutorial-{tutorial}.md").read_text(encoding="utf-8"), run_if_it_draws)
        for name, (_, file, share) in PICTURES.items():
            figure = Image.open(file)
            save(figure.crop((0, 0, figure.width, round(share * figure.height))), name)
        before_and_after().save(DOCS / "pictures/before-and-after.png", optimize=True)


if __name__ == "__main__":
    main()
