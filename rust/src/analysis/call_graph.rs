//! Who calls each computation.

use smallvec::SmallVec;

use crate::ir::{CompId, InstId, Module, Opcode};

type Sites = SmallVec<[InstId; 2]>;

pub struct CallGraph {
    callers: Vec<Sites>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut callers = vec![Sites::new(); module.computation_id_limit()];
        for &id in module.call_sites() {
            for callee in module.callees(id) {
                let sites = &mut callers[callee.index()];
                if sites.last() != Some(&id) {
                    sites.push(id);
                }
            }
        }
        Self { callers }
    }

    /// The distinct instructions that refer to `id`, in the order of the printed text.
    pub fn callers(&self, id: CompId) -> &[InstId] {
        &self.callers[id.index()]
    }

    /// The `while` instructions that run `id` with no other loop in between.
    pub fn enclosing_loops(&self, module: &Module, id: CompId) -> Vec<InstId> {
        let (mut loops, mut pending, mut seen) = (Vec::new(), vec![id], foldhash::HashSet::default());
        while let Some(computation) = pending.pop() {
            for &site in self.callers(computation) {
                if module[site].opcode == Opcode::While {
                    loops.push(site);
                } else if seen.insert(module[site].computation) {
                    pending.push(module[site].computation);
                }
            }
        }
        loops.sort_unstable();
        loops.dedup();
        loops
    }
}
