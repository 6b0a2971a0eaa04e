"""A script that writes a workbook's rows to its standard output, with limited memory.

The library holds a sheet as one rectangle of cells, each with its own copy of its text, and aborts the process when
memory runs out. So a workbook of a few kilobytes can end whoever opens it, and it is opened here.
"""

import marshal
import sys
from contextlib import suppress
from datetime import timedelta

from python_calamine import CalamineWorkbook, SheetVisibleEnum


def _plain(cell: object) -> str | float:
    return cell / timedelta(days=1) if isinstance(cell, timedelta) else str(cell)


def main(path: str, max_bytes: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with open(path, "rb") as file:  # noqa: PTH123
        workbook = CalamineWorkbook.from_filelike(file)
    for about in workbook.sheets_metadata:
        sheet = workbook.get_sheet_by_name(about.name)
        rows = [
            (number, [cell if isinstance(cell, str | float) else _plain(cell) for cell in row])
            for number, row in enumerate(sheet.iter_rows() if sheet.height else [], start=1)
            if row.count("") < len(row)
        ]
        packed = marshal.dumps((about.name, about.visible == SheetVisibleEnum.Visible, rows))
        if (max_bytes := max_bytes - 6 * len(packed)) < 0:  # the reader will hold it several times over
            raise MemoryError
        sys.stdout.buffer.writelines([len(packed).to_bytes(8), packed])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
