//! Shapes as HLO text spells them, for the printer and for messages.

use super::{ArrayShape, Shape, ShapeId, Shapes, UNBOUNDED};

pub(crate) fn push_int(out: &mut String, value: impl itoa::Integer) {
    out.push_str(itoa::Buffer::new().format(value));
}

pub(crate) fn push_ints(out: &mut String, values: &[i64], separator: char) {
    for (index, &value) in values.iter().enumerate() {
        if index > 0 {
            out.push(separator);
        }
        push_int(out, value);
    }
}

/// What goes before item `index` of a tuple or operand list. Like XLA, it numbers every fifth.
pub(crate) fn push_separator(out: &mut String, index: usize) {
    if index > 0 {
        out.push_str(", ");
        if index.is_multiple_of(5) {
            out.push_str("/*index=");
            push_int(out, index);
            out.push_str("*/");
        }
    }
}

impl ArrayShape {
    fn write(&self, out: &mut String) {
        out.push_str(self.element.name());
        out.push('[');
        for (dimension, &size) in self.dims.iter().enumerate() {
            if dimension > 0 {
                out.push(',');
            }
            if size == UNBOUNDED {
                out.push('?');
            } else {
                out.push_str(if self.is_dynamic(dimension) { "<=" } else { "" });
                push_int(out, size);
            }
        }
        out.push(']');
        if let Some(layout) = &self.layout {
            out.push('{');
            push_ints(out, &layout.minor_to_major, ',');
            if !layout.details.is_empty() {
                out.push(':');
                out.push_str(&layout.details);
            }
            out.push('}');
        }
    }
}

impl std::fmt::Display for ArrayShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.write_str(&text)
    }
}

impl Shapes {
    pub fn write(&self, id: ShapeId, out: &mut String) {
        match &self[id] {
            Shape::Array(array) => array.write(out),
            Shape::Tuple(elements) => {
                out.push('(');
                for (index, &element) in elements.iter().enumerate() {
                    push_separator(out, index);
                    self.write(element, out);
                }
                out.push(')');
            }
            Shape::Buffer(array) => {
                out.push_str("b(");
                self.write(*array, out);
                out.push(')');
            }
            Shape::Token => out.push_str("token[]"),
            Shape::Opaque => out.push_str("opaque[]"),
        }
    }

    pub fn to_text(&self, id: ShapeId) -> String {
        let mut text = String::new();
        self.write(id, &mut text);
        text
    }
}
