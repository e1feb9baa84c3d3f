"""The script that workers.py runs: it compiles shaders in a context of its own.

python worker.py DEVICE gles|gl IMPORT_FOLDER...

It writes its renderer, and then answers each (source, vertex source) that it reads with (binary format, binary), all
marshalled. It imports only the C extension: NumPy and the rest of glinfer take longer to load than several programs.
"""

import importlib
import marshal
import os
import sys

_GL_RENDERER = 0x1F01


def main(device: str, api: str, *folders: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a driver may print

    def answer(message: bytes | tuple[int, bytes]) -> None:
        marshal.dump(message, answers)
        answers.flush()

    sys.path += folders
    extension = importlib.import_module("_native")
    ffi, lib = extension.ffi, extension.lib
    made, previous, error = ffi.new("gi_context **"), ffi.new("gi_previous *"), ffi.new("gi_error *")
    if lib.gi_context_headless(int(device), api == "gl", made, error) or lib.gi_context_enter(made[0], previous, error):
        return
    context, binary_format = made[0], ffi.new("uint32_t *")
    answer(ffi.string(lib.gi_query_string(context, _GL_RENDERER, -1)))
    while True:  # until it is killed, or its input ends
        program = lib.gi_program_start(context, *marshal.load(sys.stdin.buffer))
        if lib.gi_program_finish(context, program, error):
            return
        binary = ffi.new("char[]", lib.gi_program_save(context, program, ffi.NULL, 0, ffi.NULL))
        size = lib.gi_program_save(context, program, binary, len(binary), binary_format)
        answer((binary_format[0], ffi.buffer(binary, size)[:]))


if __name__ == "__main__":
    main(*sys.argv[1:])
