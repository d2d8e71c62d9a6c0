//! The attributes that mean the same on every opcode.

use super::sharding;
use super::site::{Checked, Site};
use crate::ir::{Key, Value};

#[inline]
pub(super) fn check(site: &Site<'_>) -> Checked {
    for &attribute in site.module.attributes(site.id) {
        if !matches!(attribute.key, Key::Sharding | Key::CustomCallHasSideEffect | Key::UseGlobalDeviceIds) {
            continue;
        }
        let Value::Text(text) = site.module.value(attribute) else { continue };
        if attribute.key == Key::Sharding {
            sharding::check(&site.module.shapes, site.stated()?, text)
                .map_err(|problem| format!("has a wrong `sharding`: {problem}"))?;
        } else {
            require!(
                matches!(text, "true" | "false"),
                "needs true or false as `{}`, but has {text:.40}",
                attribute.key.name()
            );
        }
    }
    Ok(())
}
