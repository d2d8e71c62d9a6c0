//! Files that are mistaken for HLO, and the way from each to HLO.

use super::sections::is_instruction;
use crate::diagnostic::Diagnostic;

pub(super) const UTF16: &str = "the file is UTF-16, not UTF-8, as the `>` of Windows PowerShell writes it; \
                                save it as UTF-8";
pub(super) const OTHER_BINARY: &str = "this binary file is not an HLO module; those in a dump or a profile \
                                       end in `.hlo.pb` or `.hlo_proto.pb`";
const FROM_MLIR: &str = "in JAX, write `lowered.as_text(dialect=\"hlo\")` or `compiled.as_text()`";

/// With a byte-order mark, or with ASCII characters at the start.
pub(super) fn is_utf16(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..=127, 0, 1..=127, 0, 1..=127, 0, ..]
            | [0, 1..=127, 0, 1..=127, 0, 1..=127, ..]
    )
}

pub(super) fn of_binary(bytes: &[u8]) -> Option<String> {
    let packer = match bytes {
        [b'M', b'L', 0xef, b'R', ..] => {
            return Some(format!("this is MLIR bytecode, such as StableHLO, not HLO; {FROM_MLIR}"));
        }
        [b'P', b'K', 3, 4, ..] => "zip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "zstd",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "xz",
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..] => "bzip2",
        [0x1f, 0x8b, ..] => "gzip twice",
        _ if bytes.get(257..262) == Some(b"ustar") && bytes[..257].contains(&0) => "tar",
        _ => return None,
    };
    Some(format!("this file is packed with {packer}; unpack it first"))
}

/// What a text without a module is. `None` if it has pieces of HLO, which the parser says more about.
pub(super) fn of_text(text: &str, origin: &str) -> Option<Diagnostic> {
    let report = |message: &str, span| Some(Diagnostic::new(message.into(), origin, text, span));
    if text.trim().is_empty() {
        return report(
            "the text is empty; the program that wrote it may have failed, or printed elsewhere",
            0..0,
        );
    }
    let mlir = format!("this is MLIR, such as StableHLO, not HLO text; {FROM_MLIR}");
    let kinds: [(&[&str], &str); 5] = [
        (
            &["\\nENTRY "],
            "the line ends are written as `\\n`, as in a string's repr; `print` the string instead",
        ),
        (
            &["opcode: \"", "entry_computation_name: \"", "\"entryComputationName\""],
            "this is a proto in text form; dump with `--xla_dump_hlo_as_text`, or with \
             `--xla_dump_hlo_as_proto` for a binary one",
        ),
        (&["module @", "module attributes", "func.func ", "#loc", "stablehlo."], &mlir),
        (&["{ lambda "], "this is a jaxpr, not HLO; write `jax.jit(f).lower(x).as_text(dialect=\"hlo\")`"),
        (&["digraph G {"], "this is a drawing of a graph, not HLO text; dump with `--xla_dump_hlo_as_text`"),
    ];
    for (signs, message) in kinds {
        if let Some(span) = signs.iter().find_map(|sign| text.find(sign).map(|at| at..at + sign.len())) {
            return report(message, span);
        }
    }
    let message = "there is no HLO module here: no line starts with `HloModule`, `ENTRY` or a computation";
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    if lines.clone().all(is_instruction) {
        return report(
            "these instructions are in no computation; put them inside `ENTRY main { ... }`",
            0..0,
        );
    }
    if lines.any(is_instruction) { None } else { report(message, 0..0) }
}
