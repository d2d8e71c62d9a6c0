//! HLO text: the parser and the printer.

mod attribute;
mod block;
mod computation;
mod cursor;
mod instruction;
mod literal;
mod parser;
mod print;
mod print_literal;
mod shape;
mod table;

use std::sync::Arc;

use cursor::Cursor;
pub use print::{print_computation, print_instruction, print_module, print_value};
pub use print_literal::write_literal;

use crate::diagnostic::Diagnostic;
use crate::ir::{MAX_TEXT_BYTES, Module, ShapeId, Shapes};

/// Reads one module. `origin` is what diagnostics call the text.
pub fn parse_module(mut text: String, origin: &str) -> Result<Module, Diagnostic> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Diagnostic::new("the text is longer than the limit of 2 GiB".into(), origin, "", 0..0));
    }
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    // Values that span lines are kept as text, and must not carry one editor's line ends into the print.
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let source = Arc::new(text);
    let parsed = parser::Parser::new(&source, origin).module();
    parsed.map_err(|fault| Diagnostic::new(fault.message, origin, &source, fault.span))
}

/// Reads a text that is one shape, such as `f32[2,<=4]{1,0}`.
pub fn parse_shape(text: &str, shapes: &mut Shapes) -> Result<ShapeId, Diagnostic> {
    parse_whole(text, "<shape>", |cursor| shape::ShapeReader::new(text).read(cursor, shapes))
}

/// Reads the value of a `literal=` attribute: its shape, and its bytes unless they were elided.
pub fn parse_literal(text: &str, shapes: &mut Shapes) -> Result<(ShapeId, Option<Vec<u8>>), Diagnostic> {
    let mut bytes = Vec::new();
    let (shape, whole) =
        parse_whole(text, "<literal>", |cursor| literal::with_shape(cursor, shapes, &mut bytes, 0))?;
    Ok((shape, whole.then_some(bytes)))
}

fn parse_whole<'a, T>(
    text: &'a str,
    origin: &str,
    read: impl FnOnce(&mut Cursor<'a>) -> cursor::Result<T>,
) -> Result<T, Diagnostic> {
    let mut cursor = Cursor { text, at: 0 };
    cursor.blank();
    let parsed = read(&mut cursor).and_then(|value| {
        cursor.blank();
        if cursor.at_end() { Ok(value) } else { cursor.expected("nothing more") }
    });
    parsed.map_err(|fault| Diagnostic::new(fault.message, origin, text, fault.span))
}
