//! A message about a place in a text, shown with a caret in a window of its line.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// The most bytes of a line that are shown on either side of a fault. HLO lines can be megabytes.
const WINDOW: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}\n --> {path}:{line}:{column}\n{excerpt}")]
pub struct Diagnostic {
    pub message: String,
    pub path: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// The line and its caret, with control characters made visible.
    pub excerpt: String,
}

/// The character boundary of `text` at or before `offset`.
fn boundary(text: &str, offset: usize) -> usize {
    (0..=offset.min(text.len())).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

impl Diagnostic {
    pub fn new(message: String, path: &str, text: &str, span: Range<usize>) -> Self {
        Self::after((0, 1), message, path, text, span)
    }

    /// Counts lines from a `known` offset and its line, so that many faults in order take one pass.
    pub fn after(known: (usize, usize), message: String, path: &str, text: &str, span: Range<usize>) -> Self {
        let start = boundary(text, span.start);
        let (before, after) = text.as_bytes().split_at(start);
        let between = &text.as_bytes()[known.0.min(start)..known.0.max(start)];
        let apart = memchr::memchr_iter(b'\n', between).count();
        let line = if known.0 <= start { known.1 + apart } else { known.1 - apart };
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let line_end = memchr::memchr(b'\n', after).map_or(text.len(), |at| start + at);
        let end = boundary(text, span.end.clamp(start, line_end.min(start + WINDOW)));

        let from = boundary(text, start.saturating_sub(WINDOW).max(line_start));
        let to = boundary(text, (end + WINDOW).min(line_end));
        let visible = |part: &str| part.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
        let mut window = if from > line_start { "..." } else { "" }.to_owned() + &visible(&text[from..start]);
        let caret_start = window.len();
        window += &visible(&text[start..end]);
        let caret = caret_start..window.len();
        window += &visible(&text[end..to]);
        window += if to < line_end { "..." } else { "" };

        let snippet =
            Snippet::source(&window).line_start(line).annotation(AnnotationKind::Primary.span(caret));
        let report = [Level::ERROR.primary_title("").element(snippet)];
        let rendered = Renderer::plain().term_width(8 * WINDOW).render(&report);
        Self {
            message,
            path: path.to_owned(),
            line,
            column: 1 + text[line_start..start].chars().count(),
            excerpt: rendered.split_once('\n').map_or("", |(_title, excerpt)| excerpt).to_owned(),
        }
    }
}
