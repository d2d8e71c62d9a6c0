//! Whether telling call sites apart could tell more of a loop or a conditional.

use crate::analysis::CallGraph;
use crate::analysis::loops::Recurrence;
use crate::analysis::terms::{Slicer, Slices, Term, TermId};
use crate::ir::{InstId, Module, Opcode};

/// Whether any of `sites` reads an argument that differs between callers.
/// Arguments that are all just run-time data do not count, unless `is_data_ranged`.
pub fn varies_by_caller(module: &Module, calls: &CallGraph, sites: &[InstId], is_data_ranged: bool) -> bool {
    let mut slicer = Slicer::new(module, calls, Slices::new(false));
    let mut roots = Vec::new();
    for &id in sites {
        if module[id].opcode != Opcode::While {
            roots.extend(module.operand(id, 0).and_then(|selector| slicer.element(selector, &[], 0, None)));
        } else if let Some(recurrence) = Recurrence::of(&mut slicer, id, &[]) {
            let variables = recurrence.variables.iter();
            roots.extend(variables.flat_map(|variable| [Some(variable.start), variable.next]).flatten());
            roots.push(recurrence.condition);
        }
    }
    let terms = &slicer.terms;
    let is_telling = |&option: &TermId| {
        is_data_ranged
            || match terms[option] {
                Term::Either(..) => false,
                // The state of a loop may be a counter.
                Term::Opaque(place) => {
                    terms.ty(option).is_signed() && module[place.instruction].computation != module.entry()
                }
                _ => true,
            }
    };
    let differs =
        |id: TermId| matches!(&terms[id], Term::Either(_, options) if options.iter().any(is_telling));
    terms.closure(roots).into_iter().any(differs)
}
