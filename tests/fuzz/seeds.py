"""seeds.py FOLDER: writes a few valid inputs for each fuzzer to start from."""

import gzip
import io
import json
import struct
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

BANNER = "%%MatrixMarket matrix "
MATRIX = (BANNER + "coordinate real general\n% note\n2 3 2\n1 3 -2.5e-3\n2 1 .5D+1\n").encode()


def matrix_market() -> Iterator[bytes]:
    yield MATRIX
    for text in (
        "coordinate pattern symmetric\r\n3 3 3\r\n2 1\r\n1 3\r\n3 3",
        "coordinate integer skew-symmetric\r2 2 1\r\r+2\t1 7 % note\r",
        "coordinate real general\n1 5000000000 1\n1 4999999999 0.12345678901234567\n",
        "array real general\n2 2\n1e-320\n-inf\nnan(0x12)\n9007199254740993\n",
        "array double hermitian\n2 2\n1\n2\n3\n",
        "array real skew-symmetric\n3 3\n1\n2\n3\n",
    ):
        yield (BANNER + text).encode()


def edge_list() -> Iterator[bytes]:
    yield b"# note\r\n0\t1\r\n2\t0\r\n"
    yield b"\xef\xbb\xbfsource,target,weight\n0, 1, 2.5\n,,\n3,4,1e3"
    yield b'"";"to";"from"\n"0";"1";"2"\n'
    yield b"% note\n1.0e+00 2.0 -1 # note\n4000000000 0 .5\n"
    yield b'A title\n\n,userId,item_id,"stars, 1-5",created_at\n,1,2,.5,"a ""b"", c"\n'
    yield b"# u v time w\n1\t2\t\t4\n"
    yield b"1::2::3::4\n5::6::7::8\n"
    yield b"1 2 {'a': ['}', \"\\'\"], 'weight': np.float64(0.25)}\n2 1 {}\n"


def array(kind: str, shape: tuple[int, ...], data: bytes, fortran: bool = False) -> bytes:
    header = repr({"descr": kind, "fortran_order": fortran, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def indices(*values: int) -> bytes:
    return array("<i8", (len(values),), struct.pack(f"<{len(values)}q", *values))


def npy() -> Iterator[bytes]:
    for kind in ("|b1", "|i1", ">i2", "<u4", "<u8", "<f2", ">f4", "<f8", "<f16"):
        for shape in ((), (3,), (2, 3), (2, 1, 3)):
            count = {0: 1, 1: 3}.get(len(shape), 6)
            yield array(kind, shape, bytes(range(count * int(kind[2:]))), fortran=count == 6)


def npz() -> Iterator[bytes]:
    shared = {"shape": indices(2, 2), "data": array("<f8", (2,), struct.pack("<2d", 1, 2))}
    compressed = shared | {"indptr": indices(0, 1, 2), "indices": indices(1, 0)}
    coo = shared | {"format": array("|S3", (), b"coo")}
    square = array("|u1", (2, 2), bytes([1, 2, 3, 4]), fortran=True)
    for members in (
        compressed | {"format": array("|S3", (), b"csr")},
        compressed | {"format": array("<U3", (), "csc".encode("utf-32-le"))},
        coo | {"row": indices(0, 1), "col": indices(1, 1)},
        coo | {"coords": array("|u1", (2, 2), bytes([0, 1, 1, 1]))},
        compressed | {"format": array("|S3", (), b"bsr"), "data": array("|b1", (2, 1, 1), b"\1\1")},
        shared | {"format": array("|S3", (), b"dia"), "offsets": indices(-1, 1), "data": square},
        {"arr_0": indices(7, 8, 9)},
    ):
        yield b"@@".join(name.encode() + b":" + data for name, data in members.items())
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w", method) as zipped:
                for name, data in members.items():
                    with zipped.open(name + ".npy", "w", force_zip64=True) as member:
                        member.write(data)
            yield packed.getvalue()


def safetensors() -> Iterator[bytes]:
    for dtype, size in (("F64", 8), ("F16", 2), ("BF16", 2), ("I32", 4), ("BOOL", 1)):
        tensor = {"dtype": dtype, "shape": [2, 3], "data_offsets": [2, 2 + 6 * size]}
        others: dict[str, object] = {"b": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}}
        for tensors in ({"w": tensor, "__metadata__": {"format": "pt"}}, {"w": tensor} | others):
            header, data = json.dumps(tensors).encode(), bytes(range(2 + 6 * size))
            yield header + b"@@" + data
            yield len(header).to_bytes(8, "little") + header + data


def archive() -> Iterator[bytes]:
    yield gzip.compress(MATRIX)
    yield gzip.compress(MATRIX[:30]) + gzip.compress(MATRIX[30:], compresslevel=0)
    long_name = "n" * 60
    for style in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        for names in (
            ["a/a_b.mtx", "a/a.mtx"],
            ["b.mtx"],
            ["c.mtx.gz"],
            [f"{long_name}/{long_name}.mtx"],
        ):
            packed = io.BytesIO()
            with tarfile.open(fileobj=packed, mode="w", format=style) as tar:
                for name in names:
                    member = tarfile.TarInfo(name)
                    contents = gzip.compress(MATRIX) if name.endswith(".gz") else MATRIX
                    member.size = len(contents)
                    tar.addfile(member, io.BytesIO(contents))
            yield packed.getvalue()[:2560]
            yield gzip.compress(packed.getvalue())


if __name__ == "__main__":
    for seeds in (matrix_market, edge_list, npy, npz, safetensors, archive):
        folder = Path(sys.argv[1], seeds.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / f"seed{number}").write_bytes(seed)
