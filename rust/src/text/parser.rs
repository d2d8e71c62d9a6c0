//! Reads a module: the header, the stack-frame tables and the computations.

use std::sync::Arc;

use foldhash::HashMap;

use super::cursor::{Cursor, Result, fault, quoted};
use super::shape::ShapeReader;
use crate::ir::{CompId, Computation, InstId, Key, Module, ShapeId, Span};

pub(super) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub module: Module,
    pub shapes: ShapeReader<'a>,
    pub computations: HashMap<&'a str, CompId>,
    /// The instructions of the computation being read, by name.
    pub scope: HashMap<&'a str, InstId>,
    /// The instructions made for `tuple#index` operands in this computation.
    pub tuple_reads: HashMap<(InstId, i64), InstId>,
    /// Instructions of this computation whose names are made up once all written names are known.
    pub unnamed: Vec<InstId>,
    pub parameters: Vec<InstId>,
    /// The operands of the instructions being read, innermost last.
    pub operands: Vec<InstId>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Arc<String>, origin: &str) -> Self {
        Self {
            cursor: Cursor { text: source, at: 0 },
            module: Module::empty(Arc::clone(source), origin),
            shapes: ShapeReader::default(),
            computations: HashMap::default(),
            scope: HashMap::default(),
            tuple_reads: HashMap::default(),
            unnamed: Vec::new(),
            parameters: Vec::new(),
            operands: Vec::new(),
        }
    }

    pub fn module(mut self) -> Result<Module> {
        self.reserve();
        self.cursor.blank();
        let has_header = self.cursor.accept_keyword("HloModule");
        if has_header {
            self.cursor.blank();
            let name = self.cursor.name("the module's name")?;
            self.module.name = self.cursor.span_since(self.cursor.at - name.len());
            self.module.attributes = self.outer_attributes()?;
        }
        self.frame_tables()?;
        let mut entry = None;
        while self.module.order.is_empty() || !self.cursor.at_end() {
            let start = self.cursor.at;
            let is_entry = self.cursor.accept_keyword("ENTRY");
            let id = self.computation()?;
            if is_entry && entry.replace(id).is_some() {
                return fault(start..start + "ENTRY".len(), "the module already has an ENTRY computation");
            }
            self.cursor.blank();
        }
        self.module.entry = entry.unwrap_or(CompId(self.module.order.len() as u32 - 1));
        if !has_header {
            let name = format!("module_{}", self.module.computation_name(self.module.entry));
            self.module.name = self.module.add_text(&name);
        }
        Ok(self.module)
    }

    /// Sizes the arenas from the line count, which saves copying them as they grow.
    fn reserve(&mut self) {
        const SHORTEST_LINE: usize = 24;
        let text = self.cursor.rest();
        let lines = memchr::memchr_iter(b'\n', text).count().min(text.len() / SHORTEST_LINE);
        self.module.instructions.reserve(lines);
        self.module.pools.operands.reserve(2 * lines);
        self.module.pools.attributes.reserve(2 * lines);
    }

    fn outer_attributes(&mut self) -> Result<Span> {
        let start = self.module.pools.attributes.len();
        self.attributes(None)?;
        Ok(Span::new(start, self.module.pools.attributes.len()))
    }

    fn frame_tables(&mut self) -> Result<()> {
        let (cursor, frames) = (&mut self.cursor, &mut self.module.frames);
        loop {
            cursor.blank();
            let mut ahead = *cursor;
            let rows = match ahead.word() {
                "FileNames" => &mut frames.file_names,
                "FunctionNames" => &mut frames.function_names,
                "FileLocations" => &mut frames.file_locations,
                "StackFrames" => &mut frames.stack_frames,
                _ => return Ok(()),
            };
            *cursor = ahead;
            while cursor.blank().is_ascii_digit() {
                let start = cursor.at;
                if cursor.int()? != rows.len() as i64 + 1 {
                    return fault(start..cursor.at, format!("expected row {} of the table", rows.len() + 1));
                }
                cursor.blank();
                let start = cursor.at;
                cursor.value()?;
                rows.push(cursor.span_since(start));
            }
        }
    }

    fn computation(&mut self) -> Result<CompId> {
        self.cursor.blank();
        let name = self.cursor.name("a computation")?;
        let name_span = self.cursor.span_since(self.cursor.at - name.len());
        let result = self.signature()?;
        self.cursor.require(b'{')?;
        if self.computations.contains_key(name) {
            return fault(
                name_span.range(),
                format!("there is already a computation named {}", quoted(name)),
            );
        }

        let first = self.module.instructions.len() as u32;
        let mut root = None;
        while !self.cursor.accept(b'}') {
            let start = self.cursor.at;
            let is_root = self.cursor.accept_keyword("ROOT");
            self.cursor.blank();
            let id = self.named_instruction()?;
            if is_root && root.replace(id).is_some() {
                return fault(start..start + "ROOT".len(), "the computation already has a ROOT");
            }
        }
        let instructions: Vec<InstId> = (first..self.module.instructions.len() as u32).map(InstId).collect();
        let Some(root) = root.or(instructions.last().copied()) else {
            return fault(name_span.range(), format!("{} has no instructions", quoted(name)));
        };
        if let Some((shape, span)) = result {
            self.check_stated_shape(shape, root, span)?;
        }
        let parameters = self.numbered_parameters()?;
        self.close_scope();

        let id = CompId(self.module.computations.len() as u32);
        let attributes = self.outer_attributes()?;
        self.module.computations.push(Computation {
            name: name_span,
            attributes,
            instructions,
            parameters,
            root,
        });
        self.module.order.push(id);
        self.computations.insert(name, id);
        Ok(id)
    }

    /// `(p: f32[]) -> f32[]`, if present. It repeats what the body says, so only the result is checked.
    fn signature(&mut self) -> Result<Option<(ShapeId, Span)>> {
        if self.cursor.blank() != b'(' {
            return Ok(None);
        }
        self.cursor.list(b'(', b')', |cursor| {
            cursor.name("a parameter's name")?;
            cursor.require(b':')?;
            cursor.blank();
            self.shapes.read(cursor, &mut self.module.shapes).map(drop)
        })?;
        self.cursor.blank();
        if !self.cursor.accept_text("->") {
            return self.cursor.expected("`->`");
        }
        self.cursor.blank();
        let start = self.cursor.at;
        Ok(Some((self.shape()?, self.cursor.span_since(start))))
    }

    #[inline]
    pub fn shape(&mut self) -> Result<ShapeId> {
        self.shapes.read(&mut self.cursor, &mut self.module.shapes)
    }

    #[inline]
    pub fn check_stated_shape(&self, stated: ShapeId, id: InstId, span: Span) -> Result<()> {
        let (shapes, actual) = (&self.module.shapes, self.module[id].shape);
        if shapes.compatible(stated, actual) {
            return Ok(());
        }
        let (stated, actual) = (quoted(&shapes.to_text(stated)), quoted(&shapes.to_text(actual)));
        let name = quoted(self.module.instruction_name(id));
        fault(span.range(), format!("the shape here is {stated}, but {name} has shape {actual}"))
    }

    fn numbered_parameters(&mut self) -> Result<Vec<InstId>> {
        let module = &self.module;
        self.parameters.sort_by_key(|&id| module.int(id, Key::ParameterNumber));
        for (expected, &id) in self.parameters.iter().enumerate() {
            let number = module.int(id, Key::ParameterNumber).unwrap_or_default();
            if number != expected as i64 {
                let start = module[id].position().unwrap_or_default();
                let problem = match number > expected as i64 {
                    true => format!("there is a parameter {number}, but no parameter {expected}"),
                    false if number < 0 => "a parameter's number cannot be negative".to_owned(),
                    false => format!("there is already a parameter {number}"),
                };
                return fault(start..start + module[id].name.len(), problem);
            }
        }
        Ok(self.parameters.drain(..).collect())
    }

    fn close_scope(&mut self) {
        self.name_unnamed();
        // Clearing a map costs its capacity, which one huge computation must not pass on to many small ones.
        if self.scope.capacity() > 8 * self.scope.len().max(128) {
            self.scope = HashMap::default();
        }
        self.scope.clear();
        self.tuple_reads = HashMap::default();
    }

    /// Names instructions as XLA does: `p_1` for `p#1`, and the opcode for a nested one.
    fn name_unnamed(&mut self) {
        let mut made = foldhash::HashSet::<String>::default();
        let mut last_suffix = HashMap::<String, u32>::default();
        let reads: HashMap<InstId, (InstId, i64)> =
            self.tuple_reads.iter().map(|(&read, &id)| (id, read)).collect();
        for id in std::mem::take(&mut self.unnamed) {
            let base = match reads.get(&id) {
                Some((tuple, index)) => format!("{}_{index}", self.module.instruction_name(*tuple)),
                None => self.module.opcode_name(id).into_owned(),
            };
            let mut name = base.clone();
            let suffix = last_suffix.entry(base.clone()).or_default();
            while self.scope.contains_key(name.as_str()) || made.contains(&name) {
                *suffix += 1;
                name = format!("{base}.{suffix}");
            }
            self.module.instructions[id.index()].name = self.module.add_text(&name);
            made.insert(name);
        }
    }

    pub fn computation_reference(&mut self) -> Result<CompId> {
        let name = self.cursor.name("a computation's name")?;
        match self.computations.get(name) {
            Some(&id) => Ok(id),
            None => fault(
                self.cursor.behind(name),
                format!("no computation named {} is defined above", quoted(name)),
            ),
        }
    }

    pub fn instruction_reference(&mut self) -> Result<InstId> {
        let name = self.cursor.name("an instruction's name")?;
        self.defined(name)
    }

    /// The instruction called `name`, which was just read.
    #[inline]
    pub fn defined(&self, name: &str) -> Result<InstId> {
        match self.scope.get(name) {
            Some(&id) => Ok(id),
            None => fault(
                self.cursor.behind(name),
                format!("no instruction named {} is defined above in this computation", quoted(name)),
            ),
        }
    }
}
