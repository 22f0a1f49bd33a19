"""Takes compiled files apart and puts them together, by the specification in the docs alone."""

import dataclasses
import functools
import itertools
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

ROOT = Path(__file__).parents[3]
SPECIFICATION = ROOT / "docs/compiled-file.md"
HEADER = struct.Struct("<8sIIQ")
MAGIC = bytes.fromhex("89 46 55 53 45 0D 0A 1A")
# NumPy's dtypes by TensorFlow's numbers. A bfloat16 is read as its bits.
DTYPES = {1: "f4", 2: "f8", 3: "i4", 4: "u1", 5: "i2", 6: "i1", 9: "i8", 10: "?", 14: "u2"}
DTYPES |= {8: "c8", 17: "u2", 18: "c16", 19: "f2", 22: "u4", 23: "u8"}

# What only this build knows of its cache, and what the fuzzer takes.
CACHE = """
message CacheContents { bytes key = 1; int64 first_blob = 2; repeated Table tables = 3;
                        repeated Cached graphs = 4; }
message Cached { int64 entry = 1; int64 body = 2; repeated Feature features = 3; bool fallback = 4;
                 repeated Packed packed = 5; }
message Feature { bytes name = 1; int32 kind = 2; bool in_sequence = 3; int32 dtype = 4;
                  Shape shape = 5; Tensor default = 6; int32 record = 7; }
message Seed { Directory directory = 1; repeated bytes blobs = 2; }
message Packed { Tensor source = 1; repeated int64 matrix = 2; repeated int64 batch = 3;
                 repeated int64 batch_strides = 4; Tensor bytes = 5; int32 format = 6; }
"""


@functools.cache
def message_class(name):
    (schema,) = re.findall(r"```proto\n(.*?)```", SPECIFICATION.read_text(), re.DOTALL)
    return message_factory.GetMessageClass(_pool(schema + CACHE).FindMessageTypeByName(name))


@functools.cache
def _pool(schema):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file.proto").write_text(schema)
        subprocess.run(["protoc", "-oset.pb", "file.proto"], cwd=folder, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "set.pb").read_bytes())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(files.file[0])
    return pool


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_CRC_TABLE = list(map(_crc_of_byte, range(256)))


@functools.lru_cache(256)
def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return crc ^ 0xFFFFFFFF


def _padded(data, offset=0):
    return data + bytes(-(offset + len(data)) % 64)


def _width(blob):
    return np.dtype(DTYPES.get(blob.dtype, "u1")).itemsize


@dataclasses.dataclass
class Layout:
    directory: object
    blobs: list
    offsets: list  # Where each blob lay.

    @classmethod
    def read(cls, path):
        data = Path(path).read_bytes()
        magic, version, _, size = HEADER.unpack_from(data)
        assert (magic, version) == (MAGIC, 1)
        directory = message_class("Directory").FromString(data[HEADER.size : HEADER.size + size])
        layout, end = cls(directory, [], []), HEADER.size + size
        for blob in directory.blobs:
            start = end + -end % 64
            end = start + blob.count * _width(blob)
            layout.blobs.append(data[start:end])
            layout.offsets.append(start)
        return layout

    def write(self, path, version=1):
        """With the right sizes and checksums, whatever else has been changed."""
        for record, blob in zip(self.directory.blobs, self.blobs, strict=False):
            record.count = len(blob) // _width(record)
            record.checksum = crc32c(_padded(blob))
        directory = self.directory.SerializeToString()
        padded = _padded(directory, HEADER.size)
        checksum = crc32c(HEADER.pack(MAGIC, version, 0, len(directory)) + padded)
        start = HEADER.pack(MAGIC, version, checksum, len(directory)) + padded
        Path(path).write_bytes(start + b"".join(map(_padded, self.blobs)))
        return path

    def graphs(self):
        return [graph for entry in self.directory.entries for graph in entry.graphs]

    def cache(self):
        return message_class("CacheContents").FromString(self.directory.cache.SerializeToString())

    def set_cache(self, cache):
        self.directory.cache.ParseFromString(cache.SerializeToString())

    def body(self, graph):
        return message_class("Body").FromString(self.blobs[graph.body])

    def set_body(self, graph, body):
        self.blobs[graph.body] = body.SerializeToString()

    def array(self, tensor):
        if tensor.HasField("text"):
            text, splits = self.array(tensor.text).tobytes(), self.array(tensor.splits).tolist()
            strings = [text[start:end] for start, end in itertools.pairwise(splits)]
            return np.array(strings, object).reshape(tensor.shape)
        data = self.blobs[tensor.blob] if tensor.HasField("blob") else tensor.data
        flat = np.frombuffer(data, DTYPES[tensor.dtype])[tensor.first :]
        return flat[: int(np.prod(tensor.shape))].reshape(tensor.shape)


def nodes_of(region):
    for node in region.nodes:
        yield node
        for inner in node.regions:
            yield from nodes_of(inner)
