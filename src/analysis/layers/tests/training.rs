//! The backward pass of recorded layers.

use super::*;
use crate::analysis::classes::{Class, Classes};
use crate::analysis::operators::stack_of;
use crate::model::Set;

#[test]
fn a_gradient_belongs_to_the_layer_of_its_forward_operator() {
    let (mut model, mut starts) = (Model::default(), Vec::new());
    let block = |model: &mut Model, layer: usize| {
        model.within("python_function", &format!("nn.Module: Block_{layer}"), |model| {
            model.within("cpu_op", "aten::mm", |model| model.kernels(&format!("gemm_{layer}"), |_, _| 5.0))
        })
    };
    model.within("user_annotation", "ProfilerStep#1", |model| {
        for layer in 0..3 {
            starts.push(model.now);
            block(model, layer);
        }
        model.kernels("loss", |_, _| 5.0);
        for layer in (0..3).rev() {
            model.within("cpu_op", "autograd::engine::evaluate_function: MmBackward0", |model| {
                for (phase, time) in [("s", starts[layer]), ("f", model.now)] {
                    model.script.events.push(json!({
                        "ph": phase, "cat": "fwdbwd", "name": "fwdbwd", "id": layer, "pid": 100, "tid": 100,
                        "ts": 1_000_000.0 + time,
                    }));
                }
                // A checkpoint runs the middle layer again.
                if layer == 1 {
                    block(model, layer);
                }
                model.kernels(&format!("gradient_{layer}"), |_, _| 5.0);
            });
            model.within("cpu_op", "autograd::engine::evaluate_function: AccumulateGrad", |model| {
                model.kernels("scale ncclDevKernel_AllReduce", |_, _| 5.0)
            });
        }
    });
    let layout = layout_of(&model);
    let found: Vec<_> =
        layout.stretches.into_iter().map(|own| (own.layer, own.positions, own.backward)).collect();
    let forward = [(0, 0..1, false), (1, 1..2, false), (2, 2..3, false)];
    assert_eq!(found, [forward, [(2, 4..6, true), (1, 7..10, true), (0, 11..12, true)]].concat());
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn a_real_resnet_s_blocks_have_their_own_convolutions_gradients() {
    let run = testing::open(&testing::corpus_file("kineto/resnet-train-mi300.json.gz"));
    let (trace, pass) = (&run.trace, run.get::<Layers>().passes[1].clone());
    let mut gradients = vec![Set::default(); pass.layout.numbers.len()];
    for stretch in &pass.layout.stretches {
        for &op in &pass.ops[stretch.positions.clone()] {
            assert_ne!(run.get::<Classes>().of(op), Class::Communication);
            let own =
                stack_of(trace, op).find(|&event| &trace[trace[event].name] == "aten::convolution_backward");
            assert!(stretch.backward || own.is_none());
            gradients[stretch.layer as usize].extend(own);
        }
    }
    // ResNet-18: two convolutions in a block, and a third where a stage halves the image.
    assert_eq!(gradients.iter().map(Set::len).collect::<Vec<_>>(), [2, 2, 3, 2, 3, 2, 3, 2]);
}
