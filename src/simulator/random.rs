//! Seeded programs that mix every kind of dependency.

use fastrand::Rng;

use super::program::*;

const STREAMS: [u32; 3] = [7, 13, 17];
const KERNELS: [&str; 6] = ["gemm", "attention", "norm", "activation", "router", "reduce"];
const OPERATORS: [&str; 4] = ["aten::mm", "aten::add", "aten::softmax", "aten::copy_"];

struct Author {
    rng: Rng,
    streams: usize,
    /// Microseconds of an ordinary kernel and of an ordinary operator.
    kernel_scale: f64,
    host_scale: f64,
    /// The stream that the code is launching on.
    stream: u32,
    recorded: Vec<u32>,
}

impl Author {
    /// Evenly spread in its logarithm.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.rng.f64())
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn work(&mut self) -> Work {
        let duration = self.kernel_scale * self.between(0.2, 5.0);
        match self.rng.u32(..20) {
            0 => Work::new("Memset (Device)", WorkKind::Fill { bytes: 4096 }, duration / 4.0),
            1 => Work::new("Memcpy HtoD (Pinned -> Device)", WorkKind::Copy { bytes: 1 << 20 }, duration),
            2 => Work::all_reduce(1 << 20, duration),
            _ => Work::kernel(self.one_of(&KERNELS), duration),
        }
    }

    /// A chain from which branches fork, to join it again later or never.
    fn graph(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        let mut joining = Vec::new();
        for _ in 0..self.rng.usize(2..8) {
            let fork = nodes.len();
            nodes.push(Node { work: self.work(), lane: 0, after: std::mem::take(&mut joining) });
            let branches = self.one_of(&[0, 0, 1, 1, 2]);
            for lane in (0..=branches).filter(|_| branches > 0) {
                for position in 0..self.rng.usize(1..4) {
                    nodes.push(Node {
                        work: self.work(),
                        lane,
                        after: Vec::from_iter((position == 0).then_some(fork)),
                    });
                }
                joining.push(nodes.len() - 1);
            }
        }
        if self.rng.bool() {
            nodes.push(Node { work: self.work(), lane: 0, after: joining });
        }
        nodes
    }

    fn launch(&mut self, program: &mut Program) {
        let (name, host) = (self.one_of(&OPERATORS), self.host_scale * self.between(0.3, 3.0));
        program.operator(name, host, Instruction::Launch(self.stream, self.work()));
    }

    fn record(&mut self, program: &mut Program) {
        let event = self.rng.u32(1..4);
        self.recorded.push(event);
        program.push(Instruction::Record { stream: self.stream, event }).compute(1.0);
    }

    /// Moves to another stream, which may first wait for this one or for an earlier event.
    fn change_stream(&mut self, program: &mut Program) {
        let stream = self.one_of(&STREAMS[..self.streams]);
        match (self.rng.u32(..4), self.recorded.last()) {
            (0, _) => {}
            (1, Some(&event)) => _ = program.push(Instruction::StreamWaits { stream, event }).compute(1.0),
            _ => _ = program.wait_for_stream(stream, self.stream),
        }
        self.stream = stream;
        self.launch(program);
    }

    fn block(&mut self, program: &mut Program) {
        let instruction = match (self.rng.u32(..4), self.recorded.last()) {
            (0, _) => Instruction::Sync(Awaited::Device),
            (1, Some(&event)) => Instruction::Sync(Awaited::Event(event)),
            (2, _) => {
                let copy = WorkKind::Copy { bytes: 256 };
                Instruction::BlockingCopy(
                    self.stream,
                    Work::new("Memcpy DtoH (Device -> Pageable)", copy, 2.5),
                )
            }
            _ => Instruction::Sync(Awaited::Stream(self.stream)),
        };
        program.operator("aten::item", 4.0, instruction);
    }

    fn statement(&mut self, program: &mut Program) {
        match self.rng.u32(..20) {
            0 | 1 if !program.graphs.is_empty() => {
                let graph = self.rng.usize(..program.graphs.len());
                program.compute(self.host_scale).push(Instruction::Replay { stream: self.stream, graph });
            }
            2..=4 if self.streams > 1 => self.change_stream(program),
            5 => self.record(program),
            6 => self.block(program),
            7 => {
                let time = self.host_scale * self.between(1.0, 20.0);
                program.within(Scope::Python, "loop.py(12): prepare", |program| _ = program.compute(time));
            }
            _ => self.launch(program),
        }
    }
}

/// A few steps of one loop body, host-bound, GPU-bound or between, on one to three streams.
pub fn random(seed: u64) -> Program {
    let rng = Rng::with_seed(seed);
    let mut author = Author {
        rng,
        streams: 1,
        kernel_scale: 0.0,
        host_scale: 0.0,
        stream: STREAMS[0],
        recorded: Vec::new(),
    };
    author.streams = author.rng.usize(1..=STREAMS.len());
    author.kernel_scale = author.between(8.0, 200.0);
    author.host_scale = author.between(5.0, 80.0);
    let mut body = Program {
        graphs: (0..author.rng.usize(..3)).map(|_| author.graph()).collect(),
        ..Program::default()
    };
    author.launch(&mut body);
    for _ in 0..author.rng.usize(10..40) {
        author.statement(&mut body);
    }
    if author.rng.bool() {
        author.block(&mut body);
    }

    let mut program = Program { seed, jitter: 0.1, graphs: body.graphs, ..Program::default() };
    for step in 0..author.rng.usize(2..6) {
        program.compute(5.0).within(Scope::Range, &format!("ProfilerStep#{step}"), |program| {
            program.code.extend_from_slice(&body.code);
            program.compute(2.0);
        });
    }
    program
}
