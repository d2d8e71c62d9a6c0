//! Who reads each instruction. Built on first demand, since many jobs never ask.

use super::{InstId, Module};

#[derive(Clone, Debug)]
pub(crate) struct Users {
    /// The users of instruction `i` are `users[starts[i]..starts[i + 1]]`.
    starts: Vec<u32>,
    users: Vec<InstId>,
}

impl Users {
    pub fn new(module: &Module) -> Self {
        let mut starts = vec![0u32; module.instruction_id_limit() + 1];
        for_each_use(module, |operand, _| starts[operand.index() + 1] += 1);
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut next = starts.clone();
        let mut users = vec![InstId(0); starts[starts.len() - 1] as usize];
        for_each_use(module, |operand, user| {
            users[next[operand.index()] as usize] = user;
            next[operand.index()] += 1;
        });
        Self { starts, users }
    }

    pub fn of(&self, id: InstId) -> &[InstId] {
        &self.users[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }
}

/// Visits each distinct pair of operand and user.
fn for_each_use(module: &Module, mut visit: impl FnMut(InstId, InstId)) {
    let mut last_user = vec![InstId(u32::MAX); module.instruction_id_limit()];
    for user in module.instructions() {
        for &operand in module.operands(user) {
            if std::mem::replace(&mut last_user[operand.index()], user) != user {
                visit(operand, user);
            }
        }
    }
}
