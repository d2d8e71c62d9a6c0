//! Going back to an earlier state of a module.

use crate::ir::{CompId, Computation, InstId, Instruction, Module, Span};

/// All that edits change in place. The other pools only grow.
pub struct Snapshot {
    instructions: Vec<Instruction>,
    computations: Vec<Computation>,
    operands: Vec<InstId>,
    order: Vec<CompId>,
    entry: CompId,
    header: Span,
}

impl Snapshot {
    /// The module's lists have to be settled.
    pub fn new(module: &Module) -> Self {
        Self {
            instructions: module.instructions.clone(),
            computations: module.computations.clone(),
            operands: module.pools.operands.clone(),
            order: module.order.clone(),
            entry: module.entry,
            header: module.attributes,
        }
    }

    /// `module` has to be the one that this was taken of. What it gained since is removed, so no id is reused.
    pub fn restore(&self, module: &mut Module) {
        let (kept, added) = module.instructions.split_at_mut(self.instructions.len());
        kept.copy_from_slice(&self.instructions);
        added.iter_mut().for_each(|instruction| instruction.is_removed = true);
        let (kept, added) = module.computations.split_at_mut(self.computations.len());
        kept.clone_from_slice(&self.computations);
        added.iter_mut().for_each(|computation| computation.is_removed = true);
        module.pools.operands[..self.operands.len()].copy_from_slice(&self.operands);
        module.order.clone_from(&self.order);
        (module.entry, module.attributes) = (self.entry, self.header);
        module.forget_indexes();
    }
}
