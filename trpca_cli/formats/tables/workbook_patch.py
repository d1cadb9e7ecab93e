"""Change some cells of a workbook in its XML. Saving with openpyxl would lose formulas' results and drawings."""

from collections.abc import Collection, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from lxml import etree
from openpyxl import load_workbook
from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter

from trpca_cli.formats.tables.cells import LOGICAL
from trpca_cli.formats.tables.storage import copy_archive

#: Excel's list of the cells with formulas. It calls a stale one damage, and rebuilds a missing one.
_CHAIN = "xl/calcChain.xml"
_LISTS_OF_PARTS = ("[Content_Types].xml", "xl/_rels/workbook.xml.rels")
_BOOK = "xl/workbook.xml"


def patch_workbook(source: Path, part: str, numbers: Mapping[int, Mapping[int, str]], target: Path) -> None:
    """`numbers` has the new cells of the sheet in `part`, by row and column from 0."""
    if not numbers:
        copy_archive(source, target, {})
        return
    with ZipFile(source) as archive:
        names = {part, _BOOK, *_LISTS_OF_PARTS}.intersection(archive.namelist())
        trees = {name: etree.parse(archive.open(name), etree.XMLParser(resolve_entities=False)) for name in names}
    grid = trees[part].find("{*}sheetData")
    for number, row in _children(grid, "row", numbers).items():
        for column, cell in _children(row, "c", numbers[number]).items():
            _set_number(grid, cell, numbers[number][column])
    for name in names - {part}:
        for entry in trees[name].xpath("/*/*[contains(concat(@PartName, @Target), 'calcChain.xml')]"):
            entry.getparent().remove(entry)
        # Formulas keep their saved results, until a spreadsheet opens the file and uses the repaired cells.
        for settings in trees[name].iterfind("{*}calcPr"):
            settings.set("fullCalcOnLoad", "1")
    parts = {name: etree.tostring(tree, encoding="UTF-8", standalone=True) for name, tree in trees.items()}
    copy_archive(source, target, parts, omitted=[_CHAIN])


def _children(parent: Any, tag: str, wanted: Collection[int]) -> dict[int, Any]:
    """The rows of a sheet or the cells of a row at these positions. Empty ones have no element yet."""
    children, position = {}, 0
    for child in parent.iterfind(f"{{*}}{tag}"):
        stated = child.get("r")
        position = position + 1 if not stated else int(stated) if tag == "row" else coordinate_to_tuple(stated)[1]
        children[position - 1] = child
    if absent := [position for position in wanted if position not in children]:
        children |= {position: etree.SubElement(parent, _named_like(parent, tag)) for position in absent}
        parent[:] = [children[position] for position in sorted(children)] + parent.findall("{*}extLst")
        parent.attrib.pop("spans", None)
    for position, child in children.items():
        child.set("r", str(position + 1) if tag == "row" else get_column_letter(position + 1) + parent.get("r"))
    return {position: children[position] for position in wanted}


def _named_like(element: Any, tag: str) -> Any:
    return etree.QName(etree.QName(element).namespace, tag)


def _set_number(grid: Any, cell: Any, text: str) -> None:
    formula = cell.find("{*}f[@t='shared']")
    if formula is not None and formula.text:
        # Cells that were filled from this one have no formula of their own.
        translator = Translator(f"={formula.text}", cell.get("r"))
        for other in grid.findall(f"*/*/{{*}}f[@si='{int(formula.get('si'))}']"):
            other.attrib.clear()
            other.text = translator.translate_formula(other.getparent().get("r"))[1:]
    cell[:] = []
    cell.attrib.pop("t", None)
    if text.lower() in LOGICAL:
        cell.set("t", "b")
        text = f"{LOGICAL[text.lower()]:.0f}"
    if text != "NaN":
        etree.SubElement(cell, _named_like(cell, "v")).text = text


def crop_workbook(path: Path, title: str, rows: Collection[int], columns: Collection[int]) -> None:
    """Formulas would point at the wrong cells, so their results replace them."""
    book = load_workbook(path, data_only=True)
    sheet = book[title]
    sheet.tables.clear()
    for dropped, delete in ((rows, sheet.delete_rows), (columns, sheet.delete_cols)):
        for _, run in groupby(enumerate(sorted(dropped, reverse=True)), key=sum):
            numbers = [number for _, number in run]
            delete(numbers[-1] + 1, len(numbers))
    for cell in (cell for each in book.worksheets for row in each.rows for cell in row):
        if isinstance(cell.value, float):
            # openpyxl prints 16 digits of a float, one too few to read back exactly.
            cell.value, cell.data_type = repr(cell.value), "n"
    book.save(path)
