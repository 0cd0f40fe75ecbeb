"""Tables as an Excel workbook."""

import io
from collections.abc import Mapping
from typing import Any

from argi_actions._text import printable
from argi_actions.errors import needs_extra

with needs_extra("stats"):
    from openpyxl import Workbook  # type: ignore[import-untyped]
    from openpyxl.styles import Font  # type: ignore[import-untyped]


def workbook(tables: Mapping[str, list[dict[str, Any]]]) -> bytes:
    """One sheet for each table that has rows."""
    book = Workbook()
    book.remove(book.active)
    for title, table in tables.items():
        if not table:
            continue
        sheet = book.create_sheet(title)
        for row in (list(table[0]), *(list(row.values()) for row in table)):
            sheet.append([printable(value) if isinstance(value, str) else value for value in row])
        for column in sheet.columns:
            for cell in column:
                if isinstance(cell.value, str):
                    # openpyxl takes "=..." for a formula. The prefix keeps it text when it is edited, too.
                    cell.data_type, cell.quotePrefix = "s", True
            column[0].font = Font(bold=True)
            widest = max(len(str(cell.value)) for cell in column)
            sheet.column_dimensions[column[0].column_letter].width = min(widest, 50) + 3
        sheet.freeze_panes = "A2"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
