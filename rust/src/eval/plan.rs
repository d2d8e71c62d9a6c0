//! What the interpreter works out once for each computation.

use std::cell::OnceCell;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Literal;
use super::budget::DISPATCH_STEPS;
use super::program::Program;
use crate::ir::{CompId, InstId, Module, Opcode};

pub(super) type Plans = HashMap<CompId, Rc<Plan>>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub slot: u32,
    /// The last use takes the value, which frees it or lets a kernel write into it.
    pub is_last: bool,
}

#[derive(Debug)]
pub(super) struct Step {
    pub id: InstId,
    pub operands: SmallVec<[Use; 2]>,
    pub constant: OnceCell<Box<Literal>>,
}

/// A frame has a slot for each parameter, and then one for each step.
#[derive(Debug)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub root: usize,
    pub unused_parameters: Vec<usize>,
    pub program: Option<Program>,
    /// What every run in a frame costs at least. With it, a call graph that doubles is refused at once.
    pub least_steps: u64,
    has_side_effect: bool,
}

impl Plan {
    /// `plans` has to hold the computation's callees.
    pub fn new(module: &Module, id: CompId, plans: &Plans) -> Self {
        let computation = &module[id];
        let has_side_effect = |id: InstId| {
            module.has_own_side_effect(id)
                || module
                    .callees(id)
                    .any(|callee| plans.get(&callee).is_some_and(|plan| plan.has_side_effect))
        };
        let effects: Vec<_> =
            computation.instructions.iter().copied().filter(|&id| has_side_effect(id)).collect();
        // The keys are the live instructions.
        let mut slots: HashMap<InstId, u32> =
            effects.iter().chain([&computation.root]).map(|&id| (id, 0)).collect();
        let mut readers = HashMap::<InstId, Vec<InstId>>::default();
        let mut pending = Vec::new();
        for &id in computation.instructions.iter().rev() {
            if slots.contains_key(&id) {
                slots.extend(module.operands(id).iter().map(|&operand| (operand, 0)));
                match (module[id].opcode, module.operands(id)) {
                    (Opcode::GetTupleElement, &[tuple]) => readers.entry(tuple).or_default().push(id),
                    _ => pending.push(id),
                }
            }
        }
        let parameters = computation.parameters.len();
        let unused_parameters =
            (0..parameters).filter(|&n| !slots.contains_key(&computation.parameters[n])).collect();
        slots.extend(computation.parameters.iter().copied().zip(0..));

        // A tuple is taken apart as soon as it exists, so that it does not keep its elements shared.
        let mut steps = Vec::with_capacity(slots.len());
        while let Some(id) = pending.pop() {
            pending.extend(readers.remove(&id).unwrap_or_default());
            if module[id].opcode != Opcode::Parameter {
                let operands =
                    module.operands(id).iter().map(|id| Use { slot: slots[id], is_last: false }).collect();
                slots.insert(id, (parameters + steps.len()) as u32);
                steps.push(Step { id, operands, constant: OnceCell::new() });
            }
        }
        let root = slots[&computation.root] as usize;
        let mut is_needed = vec![false; parameters + steps.len()];
        is_needed[root] = true;
        for operand in steps.iter_mut().rev().flat_map(|step| step.operands.iter_mut().rev()) {
            operand.is_last = !std::mem::replace(&mut is_needed[operand.slot as usize], true);
        }
        let live = steps.iter().map(|step| step.id);
        let program = Program::compile(module, id, live, |callee| plans.get(&callee)?.program.as_ref());
        let least_inside = |id: InstId| match module[id].opcode {
            Opcode::Call | Opcode::Fusion | Opcode::Conditional => {
                module.callees(id).map(|callee| plans.get(&callee).map_or(0, |plan| plan.least_steps)).min()
            }
            _ => None,
        };
        let dispatches = (steps.len() as u64 + 1) * DISPATCH_STEPS as u64;
        let least_steps =
            steps.iter().filter_map(|step| least_inside(step.id)).fold(dispatches, u64::saturating_add);
        Self { steps, root, unused_parameters, program, least_steps, has_side_effect: !effects.is_empty() }
    }
}
