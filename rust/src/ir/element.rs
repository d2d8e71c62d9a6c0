//! The types of array elements.

/// The family of an element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementKind {
    Pred,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! element_types {
    ($($variant:ident $spelling:literal $kind:ident $bits:literal $proto:literal;)*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum ElementType { $($variant),* }

        impl ElementType {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($spelling => Some(Self::$variant),)* _ => None }
            }

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $spelling),* }
            }

            pub const fn kind(self) -> ElementKind {
                match self { $(Self::$variant => ElementKind::$kind),* }
            }

            /// The bits that hold a value, without padding.
            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits),* }
            }

            /// The type's number in XLA's `PrimitiveType` enum.
            pub const fn proto_number(self) -> i32 {
                match self { $(Self::$variant => $proto),* }
            }
        }
    };
}

element_types! {
    // variant    spelling        kind     bits proto
    Pred          "pred"          Pred     1    1;
    S1            "s1"            Signed   1    30;
    S2            "s2"            Signed   2    26;
    S4            "s4"            Signed   4    21;
    S8            "s8"            Signed   8    2;
    S16           "s16"           Signed   16   3;
    S32           "s32"           Signed   32   4;
    S64           "s64"           Signed   64   5;
    U1            "u1"            Unsigned 1    31;
    U2            "u2"            Unsigned 2    27;
    U4            "u4"            Unsigned 4    22;
    U8            "u8"            Unsigned 8    6;
    U16           "u16"           Unsigned 16   7;
    U32           "u32"           Unsigned 32   8;
    U64           "u64"           Unsigned 64   9;
    F4E2M1FN      "f4e2m1fn"      Float    4    32;
    F6E2M3FN      "f6e2m3fn"      Float    6    36;
    F6E3M2FN      "f6e3m2fn"      Float    6    35;
    F8E3M4        "f8e3m4"        Float    8    29;
    F8E4M3        "f8e4m3"        Float    8    28;
    F8E4M3B11FNUZ "f8e4m3b11fnuz" Float    8    23;
    F8E4M3FN      "f8e4m3fn"      Float    8    20;
    F8E4M3FNUZ    "f8e4m3fnuz"    Float    8    25;
    F8E5M2        "f8e5m2"        Float    8    19;
    F8E5M2FNUZ    "f8e5m2fnuz"    Float    8    24;
    F8E8M0FNU     "f8e8m0fnu"     Float    8    33;
    BF16          "bf16"          Float    16   16;
    F16           "f16"           Float    16   10;
    F32           "f32"           Float    32   11;
    F64           "f64"           Float    64   12;
    C64           "c64"           Complex  64   15;
    C128          "c128"          Complex  128  18;
}

impl ElementType {
    /// The bytes that one element takes in a literal. Sub-byte types take a whole byte.
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub const fn is_signed(self) -> bool {
        matches!(self.kind(), ElementKind::Signed)
    }

    /// Signed or unsigned; `pred` is not an integer.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), ElementKind::Signed | ElementKind::Unsigned)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.kind(), ElementKind::Float)
    }

    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), ElementKind::Complex)
    }

    /// The type of a complex number's two parts. Any other type is its own.
    pub const fn component(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    /// The least and greatest value of an integer type or of `pred`.
    pub const fn integer_range(self) -> Option<(i128, i128)> {
        match self.kind() {
            ElementKind::Signed => Some((-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1)),
            ElementKind::Unsigned | ElementKind::Pred => Some((0, (1 << self.bits()) - 1)),
            ElementKind::Float | ElementKind::Complex => None,
        }
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
