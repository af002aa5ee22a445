"""Error messages as users meet them."""

import io
import random
import tracemalloc

import pytest

from cudaenv.catalog import error_messages
from cudaenv.doctor.explain import log_text, matching
from cudaenv.doctor.explain.log_text import LogText
from cudaenv.doctor.explain.patterns import PLACEHOLDER
from cudaenv.doctor.findings import FindingId

SAMPLES = {
    "cuda_library": "libcublas.so.11",
    "library": "libGL.so.1",
    "target": "sm_86",
    "version": "11.8",
    "word": "some_name",
}
NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def in_bytes(data):
    return [str(found.id) for found in matching.in_log(LogText(io.BytesIO(data)))]


def ids(text):
    return in_bytes(text.encode())


@pytest.mark.parametrize("message", error_messages.known(), ids=lambda message: message.texts[0])
def test_each_text_finds_its_own_entry_alone_and_has_a_next_step(message):
    for text in (*message.texts, *(f"CUDA error {code}" for code in message.codes)):
        line = PLACEHOLDER.sub(lambda name: SAMPLES[name[1]], text).replace("...", "x")
        (found,) = matching.in_text(f"Error: {line} (more)")
        assert found.known == message and set(found.causes) <= set(FindingId)
        finding = found.as_finding()
        assert finding.fix and "{" not in finding.message + finding.fix


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("_C.so: undefined symbol: _ZN3c104cuda9SetDeviceEi", ["extension-mismatch"]),
        ("undefined symbol: __nvJitLinkComplete_12_4, version libnvJitLink", ["library-mixed"]),
        ("cuda runtime error (38) : no CUDA-capable device is detected", ["variable-wrong"]),
        ("cudaGetDeviceCount returned 802", ["driver-failed"]),
        ("803", ["driver-mismatch"]),
        ("Could not load dynamic library 'libcuda.so.1'; dlerror: libcuda.so.1: cannot open "
         "shared object file: No such file or directory", ["no-driver"]),
        ("Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open "
         "shared object file", ["optional-library-missing"]),
        ("Unable to register cuDNN factory\nCUDA out of memory.",
         ["gpu-out-of-memory", "harmless-message"]),
        (f"{NO_IMAGE}\nFailed to initialize NVML: Driver/library version mismatch",
         ["driver-mismatch", "gpu-no-code"]),
        ("Failed to get convolution algorithm", ["library-too-old"]),
        ("Failed to get convolution algorithm\nCUDA_ERROR_OUT_OF_MEMORY", ["gpu-out-of-memory"]),
        ("Successfully opened dynamic library libcudart.so.11.0", []),
        ("HTTP error 803, KeyError: 35, cannot find -lcurl, CUDA error 3500", []),
        ("fatal error: curses.h: No such file or directory", []),
    ],
)  # fmt: skip
def test_messages_as_programs_print_them(text, expected):
    assert ids(text) == expected


def test_missing_libraries_name_the_cuda_and_cudnn_that_have_them():
    names = ("libcudart.so.10.1", "libcublas.so.10", "libcudnn.so.7")
    log = "".join(f"dlerror: {name}: cannot open shared object file\n" for name in names)
    (found,) = matching.in_text(f"{log}Skipping registering GPU devices...")
    assert found.as_finding().fix == "cudaenv bind --cuda 10.1 --cudnn 7 --install"


@pytest.mark.parametrize(
    "data",
    [
        NO_IMAGE.upper().encode(),
        NO_IMAGE.replace(" image ", " image\r\n    ").encode(),
        NO_IMAGE.replace("kernel", "\x1b[1;31mkernel\x1b[0m\x1b[K").encode(),
        NO_IMAGE.replace("kernel", "^[[31mkernel^[[0m").encode(),
        NO_IMAGE.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        NO_IMAGE.encode("utf-16"),
        b"\xff\xfe\x80 10%|##\r" + NO_IMAGE.encode() + b"\0\x9b",
    ],
)
def test_what_a_terminal_or_a_paste_does_makes_no_difference(data):
    assert in_bytes(data) == ["gpu-no-code"]


@pytest.mark.parametrize("filler", [b"x", b"x ", b"x\n"])
def test_a_message_is_found_wherever_a_piece_ends(filler):
    message = b" libcuda.so.1: cannot open shared object file "
    for back in (0, 5, 20, 44, 590, 610, 1190, 1210):
        before = filler * (((1 << 18) - back) // len(filler))
        assert in_bytes(before + message + filler * 2000) == ["no-driver"]


def test_binary_data_is_not_known():
    assert in_bytes(random.Random(0).randbytes(1_000_000)) == []


class Endless:
    def __init__(self, line):
        self.line = line

    def read(self, size):
        return self.line * (size // len(self.line) + 1)


@pytest.mark.parametrize("line", [b"\0", b"lib", b"undefined_symbol_" * 20 + b" "])
def test_a_stream_with_no_end_is_cut_and_needs_little_memory(monkeypatch, line):
    monkeypatch.setattr(log_text, "MOST_BYTES", 9_000_000)
    log = LogText(Endless(line))
    tracemalloc.start()
    matching.in_log(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert log.is_cut and peak < 8_000_000
