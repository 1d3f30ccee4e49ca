//! Steps that run more than one model, or one model several times.

use super::*;

const DOUBLE: &str = "layer_norm gemm_q rms_norm gemm_k rms_norm layer_norm gemm_text rms_norm rotary fmha gemm_out \
                      layer_norm gemm_up gelu_image gemm_down layer_norm gemm_text_up gelu_text gemm_text_down ";
const SINGLE: &str = "layer_norm_joint gemm_joint rms_norm_joint fmha gemm_wide gelu_joint gemm_wide add ";
const TIME_STEP: &str = "scale update cos sin gemm_time silu_time gemm_time gemm_guidance silu_time gemm_guidance \
                         add_time gemm_patches arange positions ";

/// Layers of ten kernels that take `micros` each, in frames that `name` names.
fn stack(model: &mut Model, count: usize, micros: f64, name: impl Fn(usize) -> (&'static str, String)) {
    for (category, name) in (0..count).map(name) {
        model.within(category, &name, |model| model.kernels(&[ATTENTION, DENSE].concat(), |_, _| micros));
    }
}

fn modules(model: &mut Model, owner: &str, stacks: &[(&str, usize, f64)]) {
    model.within("python_function", &format!("nn.Module: {owner}_0"), |model| {
        model.kernels(BEFORE, |_, _| 1.0);
        for &(class, count, micros) in stacks {
            stack(model, count, micros, |index| ("python_function", format!("nn.Module: {class}_{index}")));
        }
    });
}

fn in_one_step(body: impl FnOnce(&mut Model)) -> Layout {
    let mut model = Model::default();
    model.within("user_annotation", "ProfilerStep#1", body);
    layout_of(&model)
}

#[test]
fn of_several_recorded_models_the_one_that_takes_longest_counts() {
    for (tower_micros, expected) in [(2.0, 5), (90.0, 7)] {
        let framed = in_one_step(|model| {
            modules(model, "VisionTower", &[("VisionBlock", 7, tower_micros)]);
            modules(model, "TextModel", &[("DecoderLayer", 5, 20.0)]);
        });
        assert_eq!((framed.method, framed.numbers), (Method::Modules, (0..expected).collect()));
        let marked = in_one_step(|model| {
            stack(model, 7, tower_micros, |index| ("user_annotation", format!("visual.blocks.{index}")));
            stack(model, 5, 20.0, |index| ("user_annotation", format!("model.layers.{index}")));
        });
        assert_eq!((marked.method, marked.numbers), (Method::Ranges, (0..expected).collect()));
    }
}

#[test]
fn drafts_that_leave_the_model_early_do_not_shorten_it() {
    for (category, name) in
        [("python_function", "nn.Module: DecoderLayer_"), ("user_annotation", "model.layers.")]
    {
        let layout = in_one_step(|model| {
            for depth in [8, 8, 8, 8, 8, 8, 32] {
                stack(model, depth, 10.0, |index| (category, format!("{name}{index}")));
                model.kernels(AFTER, |_, _| 10.0);
            }
        });
        assert_eq!(layout.numbers.len(), 32, "{name}");
    }
}

#[test]
fn a_rare_layer_with_an_unknown_mixer_is_no_head() {
    let mixer = "rms_norm gemm_in shift split gemm_dt mix gate gemm_mix ";
    let layers = each(40, |layer| [if layer % 10 == 5 { mixer } else { ATTENTION }, DENSE]);
    assert_eq!(found(&model(&layers.concat())).numbers.len(), 40);
}

#[test]
fn layers_of_two_classes_in_one_module_are_one_model() {
    let layout =
        in_one_step(|model| modules(model, "Flux", &[("DoubleBlock", 3, 20.0), ("SingleBlock", 6, 9.0)]));
    assert_eq!(layout.numbers.len(), 9);
}

#[test]
fn an_encoder_s_frames_do_not_stand_for_a_compiled_model() {
    let beside_an_encoder = |main: &str| {
        in_one_step(|model| {
            modules(model, "TextEncoder", &[("EncoderLayer", 6, 2.0)]);
            model.kernels(main, |_, _| 200.0);
        })
    };
    let layout = beside_an_encoder(&format!("{TIME_STEP}{}", SINGLE.repeat(30)));
    assert_eq!((layout.method, layout.numbers.len()), (Method::Repetition, 30));
    let layout = beside_an_encoder(&(0..60).map(|index| format!("gemm_{index} ")).collect::<String>());
    assert_eq!((layout.method, layout.doubt), (Method::None, Doubt::SidePart));
}

#[test]
fn a_denoiser_s_passes_are_told_apart_and_are_never_layers() {
    for (double, single, passes) in [(19, 38, 4), (8, 24, 3), (10, 10, 6), (4, 30, 2)] {
        let pass = format!(
            "{TIME_STEP}{}{}layer_norm_last gemm_last ",
            DOUBLE.repeat(double),
            SINGLE.repeat(single)
        );
        let layout = found(&pass.repeat(passes));
        assert_eq!(layout.outline(), (double + single, (double + single) * passes));
        let count = found(&pass.replace("fmha", "mixer").repeat(passes)).numbers.len();
        assert!([0, double + single].contains(&count), "{count} with unknown attention");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn real_flux_has_its_19_double_and_38_single_blocks_four_times() {
    for name in ["flux-before", "flux-sage"] {
        let run = testing::open(&testing::corpus_file(&format!("kineto/{name}.json.gz")));
        assert_eq!(run.get::<Layers>().passes[0].layout.outline(), (57, 228), "{name}");
    }
}
