//! Whether telling call sites apart could tell more of a loop or a conditional.

use std::sync::Arc;

use foldhash::HashMap;

use crate::analysis::loops::Recurrence;
use crate::analysis::terms::{Slicer, Term, TermId};
use crate::ir::{InstId, Opcode};

/// Whether any of `sites` reads an argument that differs between callers, or a loop reads an integer that a
/// conditional tests, since a branch around a call then narrows it.
/// Arguments that are all just run-time data do not count, unless `is_data_ranged`.
pub fn varies_by_caller(
    slicer: &mut Slicer<'_>,
    loops: &HashMap<InstId, Arc<Recurrence>>,
    sites: &[InstId],
    is_data_ranged: bool,
) -> bool {
    let module = slicer.module;
    let (mut selectors, mut loop_terms) = (Vec::new(), Vec::new());
    for &id in sites {
        if module[id].opcode != Opcode::While {
            selectors
                .extend(module.operand(id, 0).and_then(|selector| slicer.element(selector, &[], 0, None)));
        } else if let Some(recurrence) = loops.get(&id) {
            let variables = recurrence.variables.iter();
            loop_terms.extend(variables.flat_map(|variable| [Some(variable.start), variable.next]).flatten());
            loop_terms.push(recurrence.condition);
        }
    }
    let terms = &slicer.terms;
    let is_telling = |&option: &TermId| {
        is_data_ranged
            || match terms[option] {
                Term::Either(..) => false,
                // The state of a loop, or its result, may be a counter.
                Term::Opaque(place) => {
                    let source = &module[place.instruction];
                    terms.ty(option).is_signed()
                        && (source.computation != module.entry() || source.opcode == Opcode::While)
                }
                _ => true,
            }
    };
    let differs =
        |id: TermId| matches!(&terms[id], Term::Either(_, options) if options.iter().any(is_telling));
    let (tested, counted) = (terms.closure(selectors), terms.closure(loop_terms));
    let is_guarded = |&id: &TermId| {
        matches!(terms[id], Term::Opaque(_)) && terms.ty(id).is_signed() && tested.binary_search(&id).is_ok()
    };
    tested.iter().chain(&counted).copied().any(differs) || counted.iter().any(is_guarded)
}
