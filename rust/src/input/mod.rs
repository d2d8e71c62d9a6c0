//! Finds the modules in what a file holds: one module's text, a log with several, or a binary proto.

mod near_miss;
mod sections;

use std::sync::Arc;

use sections::Section;

use crate::diagnostic::Diagnostic;
use crate::ir::Module;
use crate::text;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    At(#[from] Diagnostic),
    /// A fault with no place in a text.
    #[error("{origin}: {message}")]
    Whole { origin: String, message: String },
}

/// Yields each module, or what is wrong with it. There is always at least one item.
pub struct Modules {
    /// Whether the input is some other kind of file. The one item then says which.
    pub is_foreign: bool,
    only: Option<Result<Module, ReadError>>,
    /// The last one first. Each is parsed when its turn comes.
    sections: Vec<Section>,
    text: Arc<String>,
    origin: String,
}

impl Modules {
    fn one(only: Result<Module, ReadError>, is_foreign: bool) -> Self {
        Self {
            is_foreign,
            only: Some(only),
            sections: Vec::new(),
            text: Arc::default(),
            origin: String::new(),
        }
    }

    fn refused(origin: &str, message: &str, is_foreign: bool) -> Self {
        Self::one(Err(ReadError::Whole { origin: origin.into(), message: message.into() }), is_foreign)
    }

    /// `origin` is what messages call the input.
    pub fn from_bytes(bytes: Vec<u8>, origin: &str) -> Self {
        if near_miss::is_utf16(&bytes) {
            let is_foreign = memchr::memmem::find(&bytes, b"E\0N\0T\0R\0Y").is_none();
            return Self::refused(origin, near_miss::UTF16, is_foreign);
        }
        if let Some(message) = near_miss::of_binary(&bytes) {
            return Self::refused(origin, &message, true);
        }
        if is_binary(&bytes) {
            return match crate::proto::read(bytes, origin) {
                Some(Ok(module)) => Self::one(Ok(module), false),
                Some(Err(message)) => Self::refused(origin, &message, false),
                None => Self::refused(origin, near_miss::OTHER_BINARY, true),
            };
        }
        match String::from_utf8(bytes) {
            Ok(text) => Self::from_text(text, origin),
            Err(error) => {
                let (at, bytes) = (error.utf8_error().valid_up_to(), error.as_bytes());
                let shown = String::from_utf8_lossy(&bytes[..=at]);
                let message = "the file is not UTF-8 text; save it as UTF-8".into();
                let is_foreign = memchr::memmem::find(bytes, b"HloModule").is_none();
                Self::one(Err(Diagnostic::new(message, origin, &shown, at..shown.len()).into()), is_foreign)
            }
        }
    }

    pub fn from_text(mut text: String, origin: &str) -> Self {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        // Values that span lines are kept as text, and must not carry one editor's line ends into the print.
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        let text = Arc::new(text);
        let whole = match text::parse_source(&text, origin, 1) {
            Ok(parsed) if parsed.ends_with_entry => return Self::one(Ok(parsed.module), false),
            // A web page or a mail keeps indentation by turning spaces into these.
            Err(stop)
                if text.contains("\n\u{a0}")
                    || stop.diagnostic.message.contains("\\u{a0}`") && text.contains('\u{a0}') =>
            {
                return Self::from_text(text.replace('\u{a0}', " "), origin);
            }
            whole => whole,
        };
        let mut sections = sections::find(&text);
        match whole {
            Ok(parsed) if sections.len() < 2 => Self::one(complete(parsed), false),
            Err(stop) if sections.is_empty() => match near_miss::of_text(&text, origin) {
                Some(diagnostic) => Self::one(Err(diagnostic.into()), true),
                None => Self::one(Err(stop.diagnostic.into()), true),
            },
            _ => {
                sections.reverse();
                Self { is_foreign: false, only: None, sections, text, origin: origin.into() }
            }
        }
    }

    fn parse(&self, section: &Section) -> Result<Module, ReadError> {
        let parse = |text: &Arc<String>| text::parse_source(text, &self.origin, section.first_line);
        let own = Arc::new(section.text(&self.text));
        let stop = match parse(&own) {
            Ok(parsed) => return complete(parsed),
            Err(stop) => stop,
        };
        let end = stop.whole_until.filter(|&end| sections::is_other_output(&own[end..], stop.has_entry));
        let before_output = end.and_then(|end| complete(parse(&Arc::new(own[..end].to_owned())).ok()?).ok());
        before_output.ok_or_else(|| noting_cut(stop.diagnostic, &own, section.first_line).into())
    }
}

impl Iterator for Modules {
    type Item = Result<Module, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.only.take().or_else(|| self.sections.pop().map(|section| self.parse(&section)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = usize::from(self.only.is_some()) + self.sections.len();
        (left, Some(left))
    }
}

impl ExactSizeIterator for Modules {}

/// Text holds neither a zero nor 0x12, which is the tag of a proto's second field.
fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr2(0, 0x12, &bytes[..bytes.len().min(4096)]).is_some()
}

/// Refuses a dump that was cut between two computations, where the last one left would pass for the entry.
fn complete(text::Parsed { module, has_entry, .. }: text::Parsed) -> Result<Module, ReadError> {
    let is_from_printer = !module.frames.stack_frames.is_empty();
    if has_entry || !(is_from_printer || crate::verify::entry_layout_fault(&module).is_some()) {
        return Ok(module);
    }
    let (source, message) =
        (module.source(), "the text ends before its ENTRY computation: it may be truncated");
    let end = source.trim_end().len();
    Err(Diagnostic::after((0, module.first_line), message.into(), &module.origin, source, end..end).into())
}

/// A cut in the middle of a word looks like any other mistake, but for being on the last line.
fn noting_cut(mut diagnostic: Diagnostic, text: &str, first_line: usize) -> Diagnostic {
    let text = text.trim_end();
    let last_line = first_line + memchr::memchr_iter(b'\n', text.as_bytes()).count();
    if diagnostic.line == last_line && !text.ends_with('}') && !diagnostic.message.contains("truncated") {
        diagnostic.message += "; the text ends on this line, so it may be truncated";
    }
    diagnostic
}
