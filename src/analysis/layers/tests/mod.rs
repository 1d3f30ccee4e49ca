mod counts;
mod several_models;
mod training;

use serde_json::json;

use super::*;
use crate::model::{KernelTimeline, TimedKernel};
use crate::testing::{self, Script};

pub const ATTENTION: &str = "rms_norm gemm_qkv rotary reshape_and_cache flash_attention gemm_out ";
pub const DENSE: &str = "rms_norm gemm_up silu_and_mul gemm_down ";
const EXPERTS: &str = "rms_norm gemm_router moe_topk moe_align fused_moe silu_moe fused_moe moe_sum ";
const LINEAR: &str = "rms_norm gemm_in conv1d_update fused_recurrent gate gemm_out ";
const BEFORE: &str = "positions embedding ";
const AFTER: &str = "rms_norm gemm_logits argmax ";

/// The kernels of a step with these layers.
pub fn model(layers: &str) -> String {
    format!("{BEFORE}{layers}{AFTER}")
}

/// Writes steps of kernels, named by the words of a text, one after another on one stream.
#[derive(Default)]
pub struct Model {
    pub script: Script,
    pub now: f64,
    launches: u64,
    /// One graph launch runs each step.
    pub replayed: bool,
}

impl Model {
    /// `micros` gives a kernel's duration from its position and name.
    pub fn kernels(&mut self, names: &str, mut micros: impl FnMut(usize, &str) -> f64) {
        for (position, name) in names.split_whitespace().enumerate() {
            if position == 0 || !self.replayed {
                self.launches += 1;
                let call = if self.replayed { "cudaGraphLaunch" } else { "cudaLaunchKernel" };
                self.script.call(call, self.now + 0.25, 0.5, self.launches);
            }
            let duration = micros(position, name);
            self.script.kernel(name, 7, self.now + 1.0, duration, self.launches);
            self.now += 1.0 + duration;
        }
    }

    pub fn within(&mut self, category: &str, name: &str, body: impl FnOnce(&mut Self)) {
        let start = self.now;
        body(self);
        self.script.host(category, name, start, self.now - start);
    }

    pub fn step(&mut self, requests: usize, names: &str, micros: impl FnMut(usize, &str) -> f64) {
        let marker = format!("execute_context_0(0)_generation_{requests}({requests})");
        self.within("user_annotation", &marker, |model| model.kernels(names, micros));
    }
}

fn layout_of(model: &Model) -> Layout {
    (*model.script.run().get::<Layers>().passes[0].layout).clone()
}

fn found(names: &str) -> Layout {
    let mut model = Model { replayed: true, ..Model::default() };
    model.step(1, names, |_, name| if name.contains("gemm") { 20.0 } else { 4.0 });
    layout_of(&model)
}

/// Checks that each text is found as one layer, to the kernel.
#[track_caller]
fn check(layers: &[String]) {
    let mut start = BEFORE.split_whitespace().count();
    let stretch = |(layer, names): (u32, &String)| {
        let end = start + names.split_whitespace().count();
        Stretch { layer, positions: std::mem::replace(&mut start, end)..end, backward: false }
    };
    let expected: Vec<Stretch> = (0..).zip(layers).map(stretch).collect();
    let layout = found(&model(&layers.concat()));
    assert_eq!((layout.stretches, layout.method), (expected, Method::Repetition));
}

fn each(count: usize, parts: impl Fn(usize) -> [&'static str; 2]) -> Vec<String> {
    (0..count).map(|layer| parts(layer).concat()).collect()
}

#[test]
fn plain_models_of_any_depth() {
    for count in [3, 4, 12, 80] {
        check(&each(count, |_| [ATTENTION, DENSE]));
    }
}

#[test]
fn kinds_of_layer_that_take_turns() {
    let sliding = "rms_norm gemm_qkv rotary reshape_and_cache sliding_attention gemm_out ";
    check(&each(24, |layer| [[sliding, ATTENTION][layer % 2], EXPERTS]));
    check(&each(30, |layer| [if layer % 6 == 5 { ATTENTION } else { sliding }, DENSE]));
    check(&each(48, |layer| [ATTENTION, [DENSE, EXPERTS][layer % 2]]));
    check(&each(24, |layer| [[LINEAR, ATTENTION][layer % 2], DENSE]));
    check(&each(80, |layer| [if layer % 8 == 7 { ATTENTION } else { LINEAR }, EXPERTS]));
    check(&each(32, |layer| [if layer % 8 == 4 { ATTENTION } else { LINEAR }, [DENSE, EXPERTS][layer % 2]]));
}

#[test]
fn first_and_last_layers_that_differ() {
    check(&each(61, |layer| [ATTENTION, if layer < 3 { DENSE } else { EXPERTS }]));
    check(&each(61, |layer| [ATTENTION, if layer < 1 { DENSE } else { EXPERTS }]));
    let first = "first_rms_norm gemm_first rotary reshape_and_cache flash_attention gemm_out ";
    let last = "rms_norm gemm_up silu_and_mul gemm_last ";
    check(&each(28, |layer| {
        [if layer == 0 { first } else { ATTENTION }, if layer == 27 { last } else { DENSE }]
    }));
}

#[test]
fn parts_of_a_layer_are_not_layers() {
    let expert = "index gemm_1 silu gemm_3 mul gemm_2 add ";
    let alike_halves = "layer_norm gemm fmha gemm add layer_norm gemm gelu gemm add ".to_owned();
    let cross = format!("{ATTENTION}rms_norm gemm_q gemm_kv cross_attention gemm_out {DENSE}");
    for layer in [alike_halves, cross, format!("{ATTENTION}rms_norm gemm_router {}", expert.repeat(8))] {
        assert_eq!(found(&model(&layer.repeat(12))).numbers.len(), 12, "{layer}");
    }
}

#[test]
fn branches_that_race_and_stray_copies_change_no_count() {
    let mut random = fastrand::Rng::with_seed(4);
    let layer = |_| {
        let mut branches = ["gemm_router ", "gemm_shared ", "moe_topk ", "silu_and_mul "];
        random.shuffle(&mut branches);
        let stray = if random.usize(..4) == 0 { "copy " } else { "" };
        format!("{ATTENTION}{stray}rms_norm {}fused_moe gemm_down add ", branches.concat())
    };
    assert_eq!(found(&model(&(0..30).map(layer).collect::<String>())).numbers.len(), 30);
}

#[test]
fn a_draft_model_after_the_layers_is_kept_apart() {
    let layer = [ATTENTION, DENSE].concat();
    let draft = format!("shift gather concat gemm_fc {layer}{AFTER}");
    let layout = found(&format!("{}verify accept scatter {}", model(&layer.repeat(32)), draft.repeat(3)));
    assert_eq!((layout.numbers.len(), layout.place(2 + 32 * 10)), (32, Place::After));
}

#[test]
fn a_backward_pass_counts_down() {
    let backward = "gemm_dgrad gemm_wgrad silu_backward gemm_dgrad2 gemm_wgrad2 rms_norm_backward flash_bwd gemm_dgrad3 ";
    let layout = found(&format!(
        "{}loss seed {}adam",
        model(&[ATTENTION, DENSE].concat().repeat(6)),
        backward.repeat(6)
    ));
    let order: Vec<u32> = layout.stretches.iter().map(|stretch| stretch.layer).collect();
    assert_eq!(order, [0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0]);
}

#[test]
fn without_repetition_there_are_none() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut texts = vec![(0..300).map(|index| format!("kernel{index} ")).collect(), "gemm ".repeat(300)];
    for names in [1, 2, 5, 15] {
        let stems = ["gemm", "rms_norm", "add", "attention"];
        texts.push(
            (0..600)
                .map(|_| format!("{}_{} ", stems[random.usize(..4)], random.usize(..names)))
                .collect::<String>(),
        );
    }
    for text in texts {
        assert_eq!(found(&text).method, Method::None, "{text}");
    }
}

#[test]
fn ranges_keep_their_numbers_and_modules_count_from_zero() {
    let framed = |category: &str, names: [&str; 2]| {
        let mut model = Model::default();
        model.within("user_annotation", "ProfilerStep#1", |model| {
            model.within("python_function", "nn.Module: TransformerBlock_0", |model| {
                model.kernels(BEFORE, |_, _| 1.0);
                model.within(category, names[0], |model| model.kernels(ATTENTION, |_, _| 1.0));
                model.within(category, names[1], |model| model.kernels(DENSE, |_, _| 1.0));
            });
        });
        let layout = layout_of(&model);
        (layout.method, [1, 2, 8].map(|position| layout.place(position)))
    };
    let places = |first, second| [Place::Before, Place::Layer(first), Place::Layer(second)];
    let marks = ["layer_wise_benchmarks layer_idx 5", "layer_wise_benchmarks layer_idx 6"];
    assert_eq!(framed("user_annotation", marks), (Method::Ranges, places(5, 6)));
    assert_eq!(
        framed("user_annotation", ["model.layers.0", "model.layers.1"]),
        (Method::Ranges, places(0, 1))
    );
    let modules = ["nn.Module: MambaDecoderLayer_0", "nn.Module: AttentionDecoderLayer_0"];
    assert_eq!(framed("python_function", modules), (Method::Modules, places(0, 1)));
}

#[test]
fn a_replay_that_branches_is_ordered_by_node() {
    let mut script = Script::default();
    script.call("cudaGraphLaunch", 0.0, 1.0, 1);
    for (name, stream, start, node) in [("a", 7, 2.0, 1), ("c", 8, 4.0, 3), ("b", 7, 5.0, 2)] {
        let args = json!({ "stream": stream, "correlation": 1, "graph id": 1, "graph node id": node });
        script.event("kernel", name, (0, stream), (start, 2.0), args);
    }
    let run = script.run();
    let names: Vec<&str> =
        run.get::<Layers>().passes[0].ops.iter().map(|&op| &run.trace[run.trace[op].name]).collect();
    assert_eq!(names, ["a", "b", "c"]);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn repetition_agrees_with_the_module_frames_of_real_traces() {
    for name in ["eager-b200", "qwen-h100", "qwen-mi300"] {
        let path = testing::corpus_file(&format!("kineto/{name}.json.gz"));
        let run = testing::open(&path);
        let pass = run.get::<Layers>().passes[0].clone();
        assert_eq!(pass.layout.method, Method::Modules);
        assert_eq!(inferred::layout(&run, &pass).stretches, pass.layout.stretches, "{name}");
    }
}

#[test]
fn kernels_that_the_reference_lacks_lie_between_their_neighbours() {
    let timeline = |names: &str| {
        let entry = |name: char| TimedKernel { name: name.to_string(), duration: 1.0, end: 1.0 };
        KernelTimeline { name: String::new(), timeline: names.chars().map(entry).collect() }
    };
    let places = |names: &str| {
        timelines::along(&timeline(names), &timeline("abcd")).iter().map(|own| own.0).collect::<Vec<_>>()
    };
    assert_eq!(places("xaybdz"), [0.0, 1.0, 1.5, 2.0, 4.0, 5.0]);
    assert_eq!(places("xc"), [1.0, 3.0]);
    assert_eq!(places("b"), [2.0]);
}
