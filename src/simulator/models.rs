//! Programs shaped like real workloads, with the kernel names that those have.

use super::program::*;

const MAIN: u32 = 7;
const COLLECTIVES: u32 = 20;

const RMS_NORM: &str = "void vllm::fused_add_rms_norm_kernel<c10::BFloat16, 8>(c10::BFloat16*, long, c10::BFloat16*, c10::BFloat16 const*, float, int, int)";
const QKV_GEMM: &str = "nvjet_tst_128x16_64x11_4x1_v_bz_TNT";
const OUT_GEMM: &str = "nvjet_tst_64x16_64x16_4x1_v_bz_TNT";
const WIDE_GEMM: &str = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute_segment_k_off_kernel__5x_cublas";
const HEAD_GEMM: &str = "nvjet_tst_384x16_64x4_2x1_v_bz_TNT";
const ROTARY: &str = "void vllm::rotary_embedding_kernel<c10::BFloat16, true>(long const*, c10::BFloat16*, c10::BFloat16*, c10::BFloat16 const*, int, long, long, long, int, int, int)";
const CACHE: &str = "void vllm::reshape_and_cache_flash_kernel<__nv_bfloat16, __nv_bfloat16, (vllm::Fp8KVCacheDataType)0>(__nv_bfloat16 const*, __nv_bfloat16 const*, __nv_bfloat16*, __nv_bfloat16*, long const*)";
const ATTENTION: &str = "void flash::flash_fwd_splitkv_kernel<Flash_fwd_kernel_traits<128, 64, 128, 4, false, false, cutlass::bfloat16_t>, false>(flash::Flash_fwd_params)";
const ATTENTION_BACKWARD: &str = "void flash::flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel<Flash_bwd_kernel_traits<128, 64, 128, 8, cutlass::bfloat16_t>>(flash::Flash_bwd_params)";
const GATING: &str = "void vllm::moe::topkGatingSoftmax<4, 64, 4, 16, 32, int>(float const*, bool const*, float*, int, int*, int*, int, int, int)";
const EXPERTS: &str = "fused_moe_kernel";
const SILU: &str = "void vllm::act_and_mul_kernel<c10::BFloat16, &vllm::silu_kernel<c10::BFloat16>, true>(c10::BFloat16*, c10::BFloat16 const*, int)";
const ADD: &str = "void at::native::vectorized_elementwise_kernel<8, at::native::CUDAFunctor_add<c10::BFloat16>, std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<c10::BFloat16>, std::array<char*, 3ul>)";
const EMBEDDING: &str = "void at::native::vectorized_gather_kernel<16, long>(char*, char*, long*, int, long, long, long, long, bool)";
const SAMPLING: &str = "void flashinfer::sampling::TopKTopPSamplingFromProbKernel<1024u, 4u, true, float, int>(float*, int*, float*, int*, unsigned int)";
const ADAM: &str = "void at::native::multi_tensor_apply_kernel<at::native::FusedOptimizerTensorListMetadata<4>, at::native::FusedAdamMathFunctor<float, 4> >(at::native::FusedOptimizerTensorListMetadata<4>)";

/// An operator, its kernel, and the kernel's microseconds in a decode step.
type Stage = (&'static str, &'static str, f64);

const ATTENTION_BLOCK: [Stage; 7] = [
    ("_C::fused_add_rms_norm", RMS_NORM, 3.1),
    ("aten::linear", QKV_GEMM, 17.5),
    ("_C::rotary_embedding", ROTARY, 2.9),
    ("_C_cache_ops::reshape_and_cache_flash", CACHE, 2.6),
    ("vllm::unified_attention_with_output", ATTENTION, 41.0),
    ("aten::linear", OUT_GEMM, 12.4),
    ("_C::fused_add_rms_norm", RMS_NORM, 3.1),
];
const ROUTED_EXPERTS: [Stage; 4] = [
    ("_moe_C::topk_softmax", GATING, 4.2),
    ("vllm::inplace_fused_experts", EXPERTS, 74.0),
    ("_C::silu_and_mul", SILU, 3.3),
    ("vllm::inplace_fused_experts", EXPERTS, 39.0),
];
const SHARED_EXPERT: [Stage; 3] =
    [("aten::linear", WIDE_GEMM, 37.0), ("_C::silu_and_mul", SILU, 3.3), ("aten::linear", WIDE_GEMM, 22.0)];
const COMBINE: Stage = ("aten::add", ADD, 2.2);

/// A mixture-of-experts model behind a vLLM-like server.
#[derive(Clone, Copy)]
pub struct Server {
    pub seed: u64,
    pub layers: usize,
    pub decode_steps: usize,
    /// Decode steps are replayed as a graph, not launched kernel by kernel.
    pub graphs: bool,
    /// A layer, and by how much its attention kernel's duration is multiplied.
    pub slow_attention: Option<(usize, f64)>,
}

impl Server {
    fn work(&self, layer: usize, (_, kernel, duration): Stage, scale: f64) -> Work {
        let slow = self.slow_attention.filter(|&(slow, _)| slow == layer && kernel == ATTENTION);
        Work::kernel(kernel, duration * scale * slow.map_or(1.0, |(_, factor)| factor))
    }

    /// The shared expert runs beside the routed ones.
    fn graph(&self) -> Vec<Node> {
        let mut nodes = vec![Node { work: Work::kernel(EMBEDDING, 3.0), lane: 0, after: Vec::new() }];
        for layer in 0..self.layers {
            let mut chain = |stages: &[Stage], lane: u32, mut after: Vec<usize>| {
                for &stage in stages {
                    nodes.push(Node {
                        work: self.work(layer, stage, 1.0),
                        lane,
                        after: std::mem::take(&mut after),
                    });
                }
                nodes.len() - 1
            };
            let fork = chain(&ATTENTION_BLOCK, 0, Vec::new());
            let shared = chain(&SHARED_EXPERT, 1, vec![fork]);
            chain(&ROUTED_EXPERTS, 0, Vec::new());
            chain(&[COMBINE], 0, vec![shared]);
        }
        nodes
    }

    fn eager_forward(&self, program: &mut Program, scale: f64) {
        program.operator(
            "aten::embedding",
            14.0,
            Instruction::Launch(MAIN, Work::kernel(EMBEDDING, 3.0 * scale)),
        );
        for layer in 0..self.layers {
            let module = |program: &mut Program, name: &str, stages: &[&[Stage]]| {
                program.within(Scope::Python, &format!("nn.Module: {name}_{layer}"), |program| {
                    for &stage in stages.iter().copied().flatten() {
                        let host = if stage.0.starts_with("vllm::") { 68.0 } else { 17.0 };
                        let launch = Instruction::Launch(MAIN, self.work(layer, stage, scale));
                        program.compute(8.0).operator(stage.0, host, launch);
                    }
                    program.compute(3.0);
                });
            };
            program.within(Scope::Python, &format!("nn.Module: DecoderLayer_{layer}"), |program| {
                module(program.compute(4.0), "Attention", &[&ATTENTION_BLOCK]);
                module(
                    program.compute(4.0),
                    "SparseMoeBlock",
                    &[&SHARED_EXPERT, &ROUTED_EXPERTS, &[COMBINE]],
                );
                program.compute(2.0);
            });
        }
    }

    fn step(program: &mut Program, marker: &str, forward: impl FnOnce(&mut Program)) {
        let copy = |name: &str, bytes: u64| Work::new(name, WorkKind::Copy { bytes }, 2.1);
        let frame = |program: &mut Program, name: &str, time: f64| {
            program.within(Scope::Python, name, |program| _ = program.compute(time));
        };
        frame(program, "vllm/v1/core/sched/scheduler.py(179): schedule", 240.0);
        program.compute(12.0).within(Scope::Range, marker, |program| {
            program.compute(6.0).within(
                Scope::Python,
                "vllm/v1/worker/gpu_model_runner.py(923): _prepare_inputs",
                |program| {
                    for bytes in [128, 256, 8192] {
                        let upload = Instruction::Launch(MAIN, copy("Memcpy HtoD (Pinned -> Device)", bytes));
                        program.compute(95.0).operator("aten::copy_", 9.0, upload);
                    }
                    program.compute(40.0);
                },
            );
            forward(program.compute(20.0));
            let head = Instruction::Launch(MAIN, Work::kernel(HEAD_GEMM, 215.0));
            program.compute(15.0).operator("aten::linear", 22.0, head).compute(8.0);
        });
        program.compute(18.0).within(
            Scope::Python,
            "vllm/v1/worker/gpu_model_runner.py(2710): sample_tokens",
            |program| {
                let sampling = Instruction::Launch(MAIN, Work::kernel(SAMPLING, 58.0));
                let download = Instruction::BlockingCopy(MAIN, copy("Memcpy DtoH (Device -> Pageable)", 128));
                program.compute(30.0).operator("flashinfer::top_k_top_p_sampling", 25.0, sampling);
                program.compute(10.0).operator("aten::to", 11.0, download).compute(35.0);
            },
        );
        frame(program.compute(5.0), "vllm/v1/core/sched/scheduler.py(861): update_from_output", 130.0);
        program.compute(9.0);
    }

    /// With graphs, one prefill and then the decode steps; without, decode steps alone.
    pub fn program(&self) -> Program {
        let mut program = Program { seed: self.seed, jitter: 0.03, ..Program::default() };
        if self.graphs {
            program.graphs.push(self.graph());
            let marker = "execute_context_4(2048)_generation_28(28)";
            Self::step(&mut program, marker, |program| self.eager_forward(program, 4.6));
        }
        for _ in 0..self.decode_steps {
            Self::step(&mut program, "execute_context_0(0)_generation_32(32)", |program| match self.graphs {
                true => _ = program.push(Instruction::Replay { stream: MAIN, graph: 0 }),
                false => self.eager_forward(program, 1.0),
            });
        }
        program
    }
}

/// Data-parallel training: each layer's gradients are all-reduced beside the rest of the backward pass.
pub fn training(seed: u64, layers: usize, steps: usize) -> Program {
    let launch = |program: &mut Program, stages: &[Stage]| {
        for &(operator, kernel, duration) in stages {
            program.compute(5.0).operator(
                operator,
                14.0,
                Instruction::Launch(MAIN, Work::kernel(kernel, duration)),
            );
        }
    };
    let forward = [
        ("aten::rms_norm", RMS_NORM, 24.0),
        ("aten::linear", QKV_GEMM, 190.0),
        ("aten::scaled_dot_product_attention", ATTENTION, 150.0),
        ("aten::linear", WIDE_GEMM, 380.0),
    ];
    let backward = [
        ("MmBackward0", WIDE_GEMM, 740.0),
        ("ScaledDotProductFlashAttentionBackward0", ATTENTION_BACKWARD, 390.0),
        ("MmBackward0", QKV_GEMM, 370.0),
    ];
    let mut program = Program { seed, jitter: 0.02, ..Program::default() };
    for step in 0..steps {
        program.compute(10.0).within(Scope::Range, &format!("ProfilerStep#{step}"), |program| {
            (0..layers).for_each(|_| launch(program, &forward));
            program.push(Instruction::SwitchTo(1));
            for layer in 0..layers as u64 {
                launch(program, &backward);
                let reduce =
                    Instruction::Launch(COLLECTIVES, Work::all_reduce((24 + layer % 3) << 20, 620.0));
                program.wait_for_stream(COLLECTIVES, MAIN).operator("c10d::allreduce_", 30.0, reduce);
            }
            program.wait_for_stream(MAIN, COLLECTIVES).push(Instruction::SwitchTo(0));
            launch(program, &[("aten::_fused_adam_", ADAM, 540.0)]);
            program.operator("aten::item", 6.0, Instruction::Sync(Awaited::Stream(MAIN))).compute(180.0);
        });
    }
    program
}
