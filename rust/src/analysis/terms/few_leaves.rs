//! The leaves of the terms that have few, so that a search can skip the long chains between them.

use smallvec::SmallVec;

use super::{Term, TermId, Terms};

const MAX_LEAVES: usize = 4;

type Leaves = SmallVec<[TermId; MAX_LEAVES]>;

/// By term. It grows with the table of terms, in which operands come before their users.
#[derive(Default)]
pub struct FewLeaves(Vec<Option<Leaves>>);

impl FewLeaves {
    /// The loop state and the opaque terms in a term, unless they are many.
    pub fn of(&mut self, terms: &Terms, id: TermId) -> Option<&[TermId]> {
        for next in (self.0.len() as u32..=id.0).map(TermId) {
            let leaves = match &terms[next] {
                Term::State(_) | Term::Opaque(_) => Some(Leaves::from_slice(&[next])),
                term => self.union(term.operands()),
            };
            self.0.push(leaves);
        }
        self.0[id.0 as usize].as_deref()
    }

    fn union(&self, operands: &[TermId]) -> Option<Leaves> {
        let mut all = Leaves::new();
        for operand in operands {
            for leaf in self.0.get(operand.0 as usize)?.as_ref()? {
                if !all.contains(leaf) {
                    (all.len() < MAX_LEAVES).then(|| all.push(*leaf))?;
                }
            }
        }
        Some(all)
    }
}
