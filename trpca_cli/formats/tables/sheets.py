"""Opens a table's file by its extension."""

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.sheet_gct import GctSheet
from trpca_cli.formats.tables.sheet_model import Sheet
from trpca_cli.formats.tables.sheet_text import TextSheet
from trpca_cli.formats.tables.storage import TEXT_EXTENSIONS

TABLE_EXTENSIONS = (*TEXT_EXTENSIONS, ".xlsx")


def open_sheet(request: Request) -> Sheet:
    request.require_file()
    if request.extension.lower().startswith(".gct"):
        return GctSheet(request)
    if request.extension.lower() in (".parquet", ".pq"):
        from trpca_cli.formats.tables.sheet_parquet import ParquetSheet

        return ParquetSheet(request)
    if request.extension.lower() != ".xlsx":
        return TextSheet(request)
    from trpca_cli.formats.tables.sheet_excel import ExcelSheet  # openpyxl is slow to import.

    return ExcelSheet(request)
