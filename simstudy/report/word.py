"""A table as a Word file, whose bytes depend on the table alone."""

import io
import re
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from simstudy.report.markup import plain_text
from simstudy.report.printable import Printable

_SCHEMAS = "http://schemas.openxmlformats.org"
_DOCUMENT = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
_FIXED_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    f'<Override PartName="/word/document.xml" ContentType="{_DOCUMENT}"/></Types>',
    "_rels/.rels": f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships"><Relationship Id="rId1" '
    f'Type="{_SCHEMAS}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
    "</Relationships>",
}
# Lengths are in twentieths of a point. The page is A4.
_SHORT_SIDE, _LONG_SIDE, _MARGIN, _PADDING, _LETTER_A_POINT = 11906, 16838, 1134, 70, 10.5
_LONGEST_TEXT = 28  # letters, at which it wraps


def document(table: Printable) -> bytes:
    rows, right = list(table.printed()), table.right_aligned()
    letters = [
        max(
            *(len(word) + 1 for word in plain_text(name).split(" ")),
            *(min(len(plain_text(row[k])), 99 if right[k] else _LONGEST_TEXT) for _, row in rows),
            4,
        )
        for k, name in enumerate(table.header)
    ]
    # A wide table turns the page, and then takes smaller type.
    for points, page in ((9, _SHORT_SIDE), (9, _LONG_SIDE), (8, _LONG_SIDE), (7, _LONG_SIDE)):
        widths = [count * points * _LETTER_A_POINT + 2 * _PADDING for count in letters]
        if sum(widths) <= (room := page - 2 * _MARGIN):
            break
    sides = ["right" if is_number else "left" for is_number in right]
    head = [[_cell(text, points, "center", count, 4 * bool(text)) for text, count in table.spans()]]
    head.append([_cell(name, points, side, rule=6) for name, side in zip(table.header, sides, strict=True)])
    lines = [f"<w:tr><w:trPr><w:tblHeader/></w:trPr>{''.join(cells)}</w:tr>" for cells in head if cells]
    for gap, row in rows:
        cells = (_cell(text, points, side, gap=gap) for text, side in zip(row, sides, strict=True))
        lines.append(f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{''.join(cells)}</w:tr>")
    grid = "".join(f'<w:gridCol w:w="{round(width * min(room / sum(widths), 1.15))}"/>' for width in widths)
    margins = " ".join(f'w:{side}="{_MARGIN}"' for side in ("top", "right", "bottom", "left"))
    turned = ' w:orient="landscape"' * (page == _LONG_SIDE)
    body = (
        f'{_paragraph(table.caption, 10, after=120)}<w:tbl><w:tblPr><w:tblW w:w="0" w:type="auto"/>'
        f'<w:tblBorders>{_rule("top", 12)}{_rule("bottom", 12)}</w:tblBorders><w:tblLayout w:type="fixed"/>'
        f'<w:tblCellMar><w:left w:w="{_PADDING}" w:type="dxa"/><w:right w:w="{_PADDING}" w:type="dxa"/>'
        f"</w:tblCellMar></w:tblPr><w:tblGrid>{grid}</w:tblGrid>{''.join(lines)}</w:tbl>"
        f"{_paragraph(table.footnote, 8, before=120)}"
        f'<w:sectPr><w:pgSz w:w="{page}" w:h="{_SHORT_SIDE + _LONG_SIDE - page}"{turned}/>'
        f"<w:pgMar {margins}/></w:sectPr>"
    )
    main = f'<w:document xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in (_FIXED_PARTS | {"word/document.xml": main}).items():
            archive.writestr(ZipInfo(name), f'<?xml version="1.0" encoding="UTF-8"?>\n{text}', ZIP_DEFLATED)
    return file.getvalue()


def _rule(side: str, eighths: int) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="000000"/>'


def _cell(text: str, points: int, side: str, columns: int = 1, rule: int = 0, gap: bool = False) -> str:
    look = f'<w:gridSpan w:val="{columns}"/>' * (columns > 1)
    look += f'<w:tcBorders>{_rule("bottom", rule)}</w:tcBorders><w:vAlign w:val="bottom"/>' * bool(rule)
    return f"<w:tc><w:tcPr>{look}</w:tcPr>{_paragraph(text, points, side, 100 if gap else 20, 20)}</w:tc>"


def _paragraph(text: str, points: int, side: str = "left", before: int = 0, after: int = 0) -> str:
    shown = escape(re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", plain_text(text)))  # XML has no control characters
    return (
        f'<w:p><w:pPr><w:spacing w:before="{before}" w:after="{after}"/><w:jc w:val="{side}"/></w:pPr>'
        f'<w:r><w:rPr><w:sz w:val="{2 * points}"/></w:rPr><w:t xml:space="preserve">{shown}</w:t></w:r></w:p>'
    )
