//! Prints the elements of constants so that they read back bit for bit.

use crate::ir::{ElementType, FloatFormat, Shape, ShapeId, Shapes, Specials, push_int};

/// XLA prints `-0`, but reads that as an integer and so loses the sign.
pub(super) const NEGATIVE_ZERO: &str = "-0.0";

/// Writes a literal of `shape` from bytes laid out as `Value::Bytes` says.
pub fn write_literal(out: &mut String, shapes: &Shapes, shape: ShapeId, mut bytes: &[u8]) {
    write_shaped(out, shapes, shape, &mut bytes);
}

fn write_shaped(out: &mut String, shapes: &Shapes, shape: ShapeId, bytes: &mut &[u8]) {
    match &shapes[shape] {
        Shape::Array(array) => write_rows(out, array.element, &array.dims, bytes),
        _ => {
            out.push('(');
            for (index, &part) in shapes.tuple(shape).unwrap_or_default().iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write_shaped(out, shapes, part, bytes);
            }
            out.push(')');
        }
    }
}

fn write_rows(out: &mut String, ty: ElementType, dims: &[i64], bytes: &mut &[u8]) {
    let Some((&size, inner)) = dims.split_first() else {
        return write_element(out, ty, bytes);
    };
    out.push('{');
    for index in 0..size {
        out.push_str(if index > 0 { ", " } else { "" });
        write_rows(out, ty, inner, bytes);
    }
    out.push('}');
}

fn write_element(out: &mut String, ty: ElementType, bytes: &mut &[u8]) {
    if ty.is_complex() {
        for before in ["(", ", "] {
            out.push_str(before);
            write_element(out, ty.component(), bytes);
        }
        return out.push(')');
    }
    let element = bytes.split_off(..ty.bytes()).unwrap_or_default();
    let bits = element.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    match ty.float_format() {
        Some(format) => write_float(out, format, bits),
        None if ty == ElementType::Pred => out.push_str(if bits != 0 { "true" } else { "false" }),
        None if ty.is_signed() => push_int(out, (bits << (64 - ty.bits())) as i64 >> (64 - ty.bits())),
        None => push_int(out, bits),
    }
}

fn write_float(out: &mut String, format: FloatFormat, bits: u64) {
    let value = format.decode(bits);
    if value.is_nan() {
        out.push_str(if value.is_sign_negative() { "-nan" } else { "nan" });
        if format.specials == Specials::Ieee && Some(bits & !format.sign_bit()) != format.nan() {
            out.push_str(&format!("(0x{:x})", bits & format.mantissa_mask()));
        }
        return;
    }
    if value == 0.0 && value.is_sign_negative() {
        return out.push_str(NEGATIVE_ZERO);
    }
    // Readers round through `f64`, and the shortest digits of an `f32` do not always survive that.
    let short = format!("{:?}", value as f32);
    let survives = short.parse().is_ok_and(|read| format.encode(read) == bits);
    let digits = if survives { short } else { format!("{value:?}") };
    out.push_str(digits.strip_suffix(".0").unwrap_or(&digits));
}
