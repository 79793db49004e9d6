"""What nvcc has put into the CUDA library, for each architecture."""

import re
import struct

import pytest

PTX, CUBIN = 1, 2
FATBIN_HEADER = struct.pack("<IHH", 0xBA55ED50, 1, 16)


def images(library):
    """For each source file, the kinds and the architectures of its code."""
    for header in re.finditer(re.escape(FATBIN_HEADER), library):
        at = header.end() + 8
        end = at + struct.unpack_from("<Q", library, header.end())[0]
        found = set()
        while at < end:
            kind, header_size, size, architecture = struct.unpack_from("<H2xIQ12xI", library, at)
            found.add((kind, architecture))
            at += header_size + size
        yield found


def test_every_kernel_is_there_for_a_t4_and_as_ptx_for_newer_gpus(build):
    library = build / "lib/libtroupe_cuda.so"
    if (
        not library.exists()
        or "CMAKE_CUDA_ARCHITECTURES:" in (build / "CMakeCache.txt").read_text()
    ):
        pytest.skip("needs the CUDA library, built for the default architectures")
    files = list(images(library.read_bytes()))
    assert files
    for found in files:
        assert found >= {(CUBIN, 75), (CUBIN, 80), (CUBIN, 90), (PTX, 90)}
