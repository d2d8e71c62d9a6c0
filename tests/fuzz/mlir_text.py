"""Fuzzes the readers of MLIR types and attributes. The arguments are libFuzzer's."""

import sys

import atheris

with atheris.instrument_imports(include=["hlocore.mlir"]):
    from stages import exercise_mlir

atheris.Setup(sys.argv, lambda data: exercise_mlir(data.decode(errors="replace")))
atheris.Fuzz()
