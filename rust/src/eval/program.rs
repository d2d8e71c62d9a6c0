//! Computations on real scalars alone, compiled to straight-line code over registers.

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{EvalError, Result, Scalar, ScalarOp};
use crate::ir::{CompId, ElementType, InstId, Module, Opcode, ShapeId};

/// Inlining copies callees, so without a limit a shared call graph would make a program exponential.
const MAX_REGISTERS: usize = 1024;

type Registers = SmallVec<[u16; 2]>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    pub op: ScalarOp,
    pub arity: u8,
    pub operands: [u16; 3],
    pub result: u16,
}

/// Tuples are flattened. The first registers take the leaves of the parameters.
#[derive(Debug, Default)]
pub(super) struct Program {
    /// The constants, and a value of the right type in every other register.
    pub registers: Vec<Scalar>,
    pub inputs: usize,
    pub outputs: Registers,
    pub operations: Vec<Operation>,
}

fn leaf_types(module: &Module, shape: ShapeId) -> Option<SmallVec<[ElementType; 2]>> {
    let (mut types, mut pending) = (SmallVec::new(), SmallVec::<[_; 8]>::from_slice(&[shape]));
    for _ in 0..MAX_REGISTERS {
        let Some(shape) = pending.pop() else { return Some(types) };
        match module.shapes.tuple(shape) {
            Some(elements) if elements.len() < MAX_REGISTERS => {
                pending.extend(elements.iter().rev().copied())
            }
            _ => {
                let array = module.shapes.array(shape)?;
                types.push(Some(array.element).filter(|ty| array.rank() == 0 && !ty.is_complex())?);
            }
        }
    }
    None
}

impl Program {
    /// Compiles the instructions in `live`, unless one of them needs the interpreter.
    pub fn compile<'a>(
        module: &Module,
        computation: CompId,
        live: impl Iterator<Item = InstId>,
        program_of: impl Fn(CompId) -> Option<&'a Self>,
    ) -> Option<Self> {
        let mut program = Self::default();
        let mut places = HashMap::<InstId, Registers>::default();
        for &parameter in &module[computation].parameters {
            let types = leaf_types(module, module[parameter].shape)?;
            let registers = types.iter().map(|&ty| program.allocate(Scalar::from_bits(ty, 0)));
            places.insert(parameter, registers.collect::<Option<_>>()?);
        }
        program.inputs = program.registers.len();
        for id in live.filter(|&id| module[id].opcode != Opcode::Parameter) {
            let types = leaf_types(module, module[id].shape)?;
            let mut operands = Registers::new();
            for operand in module.operands(id) {
                operands.extend_from_slice(places.get(operand)?);
            }
            let results = match module[id].opcode {
                Opcode::Tuple | Opcode::Copy | Opcode::Reshape | Opcode::Broadcast | Opcode::OptBarrier => {
                    operands
                }
                Opcode::GetTupleElement => {
                    let elements = module.shapes.tuple(module[module.operand(id, 0)?].shape)?;
                    let before =
                        elements.get(..usize::try_from(module.int(id, crate::ir::Key::Index)?).ok()?)?;
                    let counts = before.iter().map(|&shape| Some(leaf_types(module, shape)?.len()));
                    let start = counts.sum::<Option<usize>>()?;
                    Registers::from_slice(operands.get(start..start + types.len())?)
                }
                Opcode::Constant => {
                    let (ty, bytes) = (module.array_shape(id)?.element, module.constant_bytes(id)?);
                    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    smallvec![program.allocate(Scalar::from_bits(ty, bits))?]
                }
                Opcode::Call | Opcode::Fusion => {
                    program.inline(program_of(module.inline_callee(id)?)?, &operands)?
                }
                _ => smallvec![program.emit(ScalarOp::of(module, id)?, &operands)?],
            };
            // Mixed precision is left to the interpreter.
            if !program.types(&results).eq(types) {
                return None;
            }
            places.insert(id, results);
        }
        program.outputs = places.remove(&module[computation].root)?;
        Some(program)
    }

    pub fn types(&self, registers: &[u16]) -> impl Iterator<Item = ElementType> {
        registers.iter().map(|&register| self.registers[usize::from(register)].ty())
    }

    /// Whether the values in `registers` of `source` have the types of this program's inputs.
    pub fn accepts(&self, source: &Self, registers: &[u16]) -> bool {
        source.types(registers).eq(self.registers[..self.inputs].iter().map(|input| input.ty()))
    }

    fn allocate(&mut self, value: Scalar) -> Option<u16> {
        self.registers.push(value);
        (self.registers.len() <= MAX_REGISTERS).then(|| self.registers.len() as u16 - 1)
    }

    fn emit(&mut self, op: ScalarOp, sources: &[u16]) -> Option<u16> {
        let values: SmallVec<[_; 3]> =
            sources.iter().map(|&source| self.registers[usize::from(source)]).collect();
        let result = self.allocate(op.apply(&values)?)?;
        let mut operands = [0; 3];
        operands.get_mut(..sources.len())?.copy_from_slice(sources);
        self.operations.push(Operation { op, arity: sources.len() as u8, operands, result });
        Some(result)
    }

    fn inline(&mut self, callee: &Self, arguments: &[u16]) -> Option<Registers> {
        if !callee.accepts(self, arguments) {
            return None;
        }
        let mut moved = arguments.to_vec();
        for &value in &callee.registers[callee.inputs..] {
            moved.push(self.allocate(value)?);
        }
        let place = |register: u16| moved[usize::from(register)];
        self.operations.extend(callee.operations.iter().map(|operation| Operation {
            operands: operation.operands.map(place),
            result: place(operation.result),
            ..*operation
        }));
        Some(callee.outputs.iter().copied().map(place).collect())
    }

    /// What one run costs.
    pub fn steps(&self) -> usize {
        self.operations.len() + 1
    }

    /// The operation and its two registers, if the program does nothing else.
    pub fn only_operation(&self) -> Option<(ScalarOp, [usize; 2])> {
        match (&self.operations[..], &self.outputs[..]) {
            (&[Operation { op, arity: 2, operands: [a, b, _], result }], &[output]) if result == output => {
                Some((op, [a.into(), b.into()]))
            }
            _ => None,
        }
    }

    /// Runs on a copy of `self.registers` whose inputs have been set.
    #[inline]
    pub fn run(&self, registers: &mut [Scalar]) -> Result<()> {
        for &Operation { op, arity, operands, result } in &self.operations {
            let at = |position: usize| registers[usize::from(operands[position])];
            let value = match arity {
                1 => op.apply(&[at(0)]),
                2 => op.apply(&[at(0), at(1)]),
                _ => op.apply(&[at(0), at(1), at(2)]),
            };
            registers[usize::from(result)] =
                value.ok_or_else(|| EvalError::Invalid("a scalar operation got the wrong types".into()))?;
        }
        Ok(())
    }
}
