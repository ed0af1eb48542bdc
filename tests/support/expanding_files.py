"""Small files with `row_count` copies of one `text`, in every encoding that stores it once."""

import io
import struct
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

HEADER = "project_title"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def build_zip(members):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def build_relationships(extension):
    template = (
        f'<Relationships><Relationship Id="r1" Type="{RELATIONSHIPS}/{{}}" Target="{{}}"/>'
        "</Relationships>"
    )
    return {
        "_rels/.rels": template.format("officeDocument", f"xl/workbook.{extension}"),
        f"xl/_rels/workbook.{extension}.rels": template.format(
            "worksheet", f"worksheets/sheet1.{extension}"
        ),
    }


def build_xlsx(text, row_count, column="A"):
    rows = "".join(
        f'<row r="{number}"><c r="{column}{number}" t="s"><v>{int(number > 1)}</v></c></row>'
        for number in range(1, row_count + 2)
    )
    return build_zip(
        build_relationships("xml")
        | {
            "xl/workbook.xml": f'<workbook xmlns:r="{RELATIONSHIPS}"><sheets>'
            '<sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>',
            "xl/sharedStrings.xml": f"<sst><si><t>{HEADER}</t></si><si><t>{text}</t></si></sst>",
            "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        }
    )


def build_ods(text, row_count):
    def build_row(value, repeats):
        return (
            f'<table:table-row table:number-rows-repeated="{repeats}">'
            f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
            "</table:table-cell></table:table-row>"
        )

    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": '<office:document-content><table:table table:name="S">'
            f"{build_row(HEADER, 1)}{build_row(text, row_count)}"
            "</table:table></office:document-content>",
        }
    )


def build_xlsb(text, row_count):
    def encode_varint(value):
        return (
            bytes([value])
            if value < 128
            else bytes([value & 127 | 128]) + encode_varint(value >> 7)
        )

    def build_record(record_type, payload=b""):
        return encode_varint(record_type) + encode_varint(len(payload)) + payload

    def encode_string(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    rows = b"".join(
        build_record(0, struct.pack("<I", index) + bytes(21))
        + build_record(7, struct.pack("<III", 0, 0, index > 0))
        for index in range(row_count + 1)
    )
    return build_zip(
        build_relationships("bin")
        | {
            "xl/workbook.bin": build_record(
                156, bytes(8) + encode_string("r1") + encode_string("S")
            )
            + build_record(144)
            + build_record(132),
            "xl/sharedStrings.bin": build_record(159, struct.pack("<II", 2, 2))
            + b"".join(build_record(19, b"\0" + encode_string(value)) for value in (HEADER, text)),
            "xl/worksheets/sheet1.bin": build_record(148, struct.pack("<IIII", 0, row_count, 0, 0))
            + build_record(145)
            + rows
            + build_record(146),
        }
    )


def build_xls(text, row_count):
    def build_record(record_type, payload=b""):
        return struct.pack("<HH", record_type, len(payload)) + payload

    def build_start(stream_type):
        return build_record(0x809, struct.pack("<HH", 0x600, stream_type) + bytes(12))

    first, *rest = (text[start : start + 8000].encode() for start in range(0, len(text), 8000))
    header = struct.pack("<IIHB", 2, 2, len(HEADER), 0) + HEADER.encode()
    strings = build_record(0xFC, header + struct.pack("<HB", len(text), 0) + first)
    strings += b"".join(build_record(0x3C, b"\0" + part) for part in rest) + build_record(0x0A)
    sheet_offset = 20 + 13 + len(strings)
    stream = build_start(5) + build_record(0x85, struct.pack("<IHBB", sheet_offset, 0, 1, 0) + b"S")
    stream += strings + build_start(16)
    stream += b"".join(
        build_record(0xFD, struct.pack("<HHHI", index, 0, 0, index > 0))
        for index in range(row_count + 1)
    )
    return build_compound_file(stream + build_record(0x0A))


def build_compound_file(stream):
    """Sector 0 is the allocation table, sector 1 the directory, and the rest is `stream`."""
    sector_size, end, free = 4096, -2, -1
    stream += bytes(-len(stream) % sector_size)

    def build_entry(name, entry_type, child, start, size):
        encoded = f"{name}\0".encode("utf-16-le")
        fields = (encoded, len(encoded), entry_type, 1, free, free, child, start, size)
        return struct.pack("<64sHBBiii36xiQ", *fields)

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10i", 0x3E, 4, 0xFFFE, 12, 6, 1, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    chain = [-3, end, *range(3, len(stream) // sector_size + 2), end]
    directory = build_entry("Root Entry", 5, 1, end, 0)
    directory += build_entry("Workbook", 2, free, 2, len(stream))
    return (
        header.ljust(512, b"\xff").ljust(sector_size, b"\0")
        + struct.pack(f"<{len(chain)}i", *chain).ljust(sector_size, b"\xff")
        + directory.ljust(sector_size, b"\0")
        + stream
    )


def write_parquet(column, **options):
    output = io.BytesIO()
    pq.write_table(pa.table({HEADER: column}), output, compression="zstd", **options)
    return output.getvalue()


def repeat_text(text, row_count):
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), row_count), [text])


def build_parquet_list(text, row_count):
    column = pa.ListArray.from_arrays([0, row_count], repeat_text(text, row_count))
    return write_parquet(column, store_schema=False)


BUILDERS = {
    "xlsx": build_xlsx,
    "xlsb": build_xlsb,
    "xls": build_xls,
    "ods": build_ods,
    "zipped xlsx": lambda *arguments: build_zip({"batch.xlsx": build_xlsx(*arguments)}),
    "parquet categories": lambda *arguments: write_parquet(repeat_text(*arguments)),
    "parquet dictionary": lambda *arguments: write_parquet(
        repeat_text(*arguments), store_schema=False
    ),
    "parquet plain": lambda text, row_count: write_parquet(
        pa.repeat(text, row_count), use_dictionary=False
    ),
    "parquet delta": lambda text, row_count: write_parquet(
        pa.repeat(text, row_count), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "parquet fixed length": lambda text, row_count: write_parquet(
        pa.repeat(pa.scalar(text.encode(), pa.binary(len(text))), row_count)
    ),
}
