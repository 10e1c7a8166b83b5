"""Writes the test files with Arrow's writer, which shares no code with the reader. Needs pyarrow and numpy."""

import datetime
import decimal
import uuid

import numpy
import pyarrow as pa
import pyarrow.parquet as pq

moment = datetime.datetime(2027, 1, 4, 10, 30, 0, 123000)


def column(first, kind):
    return pa.array([first, None], kind)


pq.write_table(pa.table({
    "flag": column(True, pa.bool_()),
    "small": column(-8, pa.int8()),
    "u32": column(2**32 - 1, pa.uint32()),
    "u64": column(2**64 - 1, pa.uint64()),
    "half": column(numpy.float16(-1.5), pa.float16()),
    "single": column(20.49, pa.float32()),
    "nan": column(float("nan"), pa.float64()),
    "price": column(decimal.Decimal("-12.50"), pa.decimal128(9, 2)),
    "huge": column(decimal.Decimal("123456789012345678901234.5"), pa.decimal128(30, 1)),
    "text": column("é", pa.string()),
    "raw": column(b"\x00\xff", pa.binary()),
    "uuid": column(uuid.UUID(int=1).bytes, pa.uuid()),
    "doc": column('{"a": [1]}', pa.json_()),
    "day": column(moment.date(), pa.date32()),
    "clock": column(datetime.time(0, 0, 1), pa.time32("ms")),
    "ms": column(moment, pa.timestamp("ms", "UTC")),
    "us": column(moment, pa.timestamp("us")),
    "ns": column(moment, pa.timestamp("ns")),
    "nothing": column(None, pa.null()),
}), "types.parquet", store_schema=False, store_decimal_as_integer=True, compression="zstd")

pq.write_table(pa.table({"at": column(moment, pa.timestamp("us"))}), "spark.parquet",
               store_schema=False, use_deprecated_int96_timestamps=True, compression="gzip")

pq.write_table(pa.table({"at": pa.array([2**62, 0], pa.timestamp("us"))}), "far.parquet", store_schema=False)

place = pa.struct([("city", pa.string()), ("geo", pa.struct([("lat", pa.float64()), ("lon", pa.float64())]))])
pq.write_table(pa.table({
    "place": pa.array([{"city": "Oslo", "geo": {"lat": 59.9, "lon": 10.7}}, {"city": None, "geo": None}, None], place),
    "grid": pa.array([[[1, None], [], None, [2]], [], None], pa.list_(pa.list_(pa.int64()))),
    "items": pa.array([[{"sku": "a"}, None, {"sku": None}], None, [{"sku": "b"}]], pa.list_(pa.struct([("sku", pa.string())]))),
    "tags": pa.array([[("k", [1]), ("e", None)], [], None], pa.map_(pa.string(), pa.list_(pa.int32()))),
    "codes": pa.array([[(7, "x")], None, None], pa.map_(pa.int32(), pa.string())),
}), "nested.parquet", store_schema=False, row_group_size=2, data_page_version="2.0")
