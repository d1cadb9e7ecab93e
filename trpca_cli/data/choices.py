"""The choices of `data`, by name."""

from trpca_cli.data.dataset import Data
from trpca_cli.data.files import File
from trpca_cli.data.generated import Synthetic, Uniform
from trpca_cli.data.imagery import MRI, Hyperspectral, Picture, Seismic
from trpca_cli.data.omics import Omics
from trpca_cli.data.traffic import Traffic
from trpca_cli.data.video import Video

DATA: dict[str, type[Data]] = {
    choice.name: choice
    for choice in (MRI, Picture, Hyperspectral, Video, Seismic, Traffic, Omics, Synthetic, Uniform, File)
}
