use super::Class::*;
use super::*;
use crate::model::Nanos;
use crate::testing::{Script, corpus_file, open};

#[test]
fn names_of_many_engines_and_vendors_get_their_class() {
    let names = [
        (Communication, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"),
        (Communication, "rcclGenericKernel<1, false>"),
        (Communication, "void deep_ep::internode_ll::dispatch<true, false, 7168>(void*, float*)"),
        (Communication, "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)"),
        (Communication, "void flashinfer::trtllm_allreduce_fusion::allreduce_fusion_kernel_oneshot<1>()"),
        (Communication, "_ZN5aiter26cross_device_reduce_2stageIDF16bLi8EEEvPNS_8RankDataE"),
        (Gemm, "nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_NNT"),
        (Gemm, "void deep_gemm::sm90_fp8_gemm_1d2d_impl<0u, 4096u>(float*, int*)"),
        (Gemm, "void marlin::Marlin<__half, 256, 1>(int4 const*)"),
        (Gemm, "triton_tem_fused_addmm_3"),
        (Moe, "fused_moe_kernel"),
        (Moe, "void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<GroupProblemShape<int>>>()"),
        (
            Attention,
            "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<gemm>>>()",
        ),
        (Attention, "void flashinfer::BatchDecodeWithPagedKVCacheKernel<1>(Params)"),
        (Attention, "kernel_mha"),
        (Attention, "sage_fwd"),
        (KvCache, "void vllm::concat_and_cache_mla_kernel<float>(float const*)"),
        (Normalisation, "void flashinfer::norm::FusedAddRMSNormKernel<8u, __half>(__half*)"),
        (Normalisation, "triton_red_fused_add_all_reduce_mean_mul_rsqrt_1"),
        (Quantisation, "per_token_group_quant_8bit_kernel"),
        (Sampling, "void flashinfer::sampling::TopPSamplingFromProbKernel<1024u>(float*)"),
        (Sampling, "void at::native::reduce_kernel<512, 1, ReduceOp<float, ArgMaxOps<float>>>(int)"),
        (Convolution, "sm90_xmma_fprop_implicit_gemm_bf16"),
        (Optimiser, "void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float>>(int)"),
        (Elementwise, "triton_poi_fused_all_gather_into_tensor_cat_0"),
        (Elementwise, "void at::native::vectorized_elementwise_kernel<4, normal_kernel>(int)"),
        (Memory, "__amd_rocclr_copyBuffer"),
        (Communication, "void dpsk::ep::internode::dispatch<false, 4>(int4*)"),
        (Communication, "void dpsk::ep::internode::cached_notify<false>(int)"),
        (Communication, "_ZN4dpsk2ep9intranode7combineILi8EEEvPv"),
        (Communication, "hybrid_ep::rdma_sync_kernel(int)"),
        (Communication, "ag_nvl_kernel(void**)"),
        (Communication, "c10d::symmetric_memory::wait_signal_kernel(unsigned int**)"),
        (Communication, "void fcollect_on_stream_kernel<char>(int)"),
        (Communication, "void sync_on_stream_kernel_threadgroup<(threadgroup_t)1>(int)"),
        (Communication, "void flashinfer::comm::pcie_ipc::push_kernel<half>(int)"),
        (Communication, "void aiter::rs_gfx1250_naive<half>(int)"),
        (Communication, "void aiter::ar_ll_gfx1250<half>(int)"),
        (Attention, "void flashinfer::FP8PrefillWithKVCacheKernel<1>(Params)"),
        (Attention, "void flashinfer::BatchPODWithKVCacheTensorKernel<1>(Params)"),
        (Attention, "void deep_gemm::sm100_fp8_mqa_logits<64u>(unsigned int)"),
        (Attention, "gqa_d192_v128_kernel"),
        (Attention, "dsa_v32_decode_bf16"),
        (Attention, "void sglang::kda_packed_decode_kernel<128>(int)"),
        (Moe, "aiter::topksoftmax_12x128x4"),
        (Moe, "void tensorrt_llm::kernels::computeStridesTmaWarpSpecializedKernel<half>(int)"),
        (Moe, "void sglang::route_radix_kernel<8>(int)"),
        (Moe, "void deep_ep::layout::get_dispatch_layout<256>(long const*)"),
        (Elementwise, "void deep_gemm::transpose_fp32<512u>(float const*)"),
        (Gemm, "void deep_gemm::sm100_bmn_bnk_mn_impl<1u>(int)"),
        (Other, "void physics::combine<float>(float*)"),
        (Other, "void grid::barrier_kernel(int)"),
        (Other, "bar_gfx_kernel"),
        // Fragments inside other words, and the types of parameters, mean nothing.
        (Other, "hadamard_convert_properties"),
        (Other, "void prepare(ncclComm*)"),
        (Other, ""),
    ];
    for (class, name) in names {
        assert_eq!(by_name(name), class, "{name}");
    }
}

#[test]
fn only_a_collective_s_copies_between_gpus_are_communication() {
    let mut script = Script::default();
    let copies = [("nccl:all_gather", "PtoP"), ("nccl:all_gather", "DtoD"), ("load_weights", "PtoP")];
    for (id, (range, direction)) in (1..).zip(copies) {
        let (start, args) = (100.0 * id as f64, serde_json::json!({ "stream": 7, "correlation": id }));
        script.host("user_annotation", range, start, 10.0).call("cudaMemcpyAsync", start + 1.0, 5.0, id);
        script.event(
            "gpu_memcpy",
            &format!("Memcpy {direction} (Device -> Device)"),
            (0, 7),
            (start + 9.0, 50.0),
            args,
        );
    }
    let run = script.run();
    let classes: Vec<Class> = run.trace.ops.ids().map(|op| run.get::<Classes>().of(op)).collect();
    assert_eq!(classes, [Communication, Memory, Memory]);
}

#[test]
fn a_users_rule_goes_first() {
    let mut run = Script::default().kernel("my_gemm", 7, 0.0, 1.0, 1).run();
    let class = |run: &Run| run.get::<Classes>().of(run.trace.ops.ids().next().unwrap());
    assert_eq!(class(&run), Gemm);
    run.set_rules(vec![UserRule::parse("^my_ = KV cache").unwrap()]);
    assert_eq!(class(&run), KvCache);
    assert!(UserRule::parse("my=nothing").err().unwrap().contains("There is no class `nothing`"));
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn custom_all_reduces_are_communication() {
    let path = corpus_file("kineto/eager-b200.json.gz");
    let run = open(&path);
    let named = run.trace.ops.entries().filter(|(_, op)| run.trace[op.name].contains("multimem_all_reduce"));
    let classes: Vec<Class> = named.map(|(id, _)| run.get::<Classes>().of(id)).collect();
    assert_eq!(classes, [Communication; 73]);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ../shared")]
fn little_of_any_language_model_is_other() {
    let traces = "vllm-graphs-gb10 vllm-3090-a vllm-3090-b vllm-decode-rocm vllm-piecewise-rocm \
                  sglang-decode-rocm sglang-prefill-rocm qwen-h100 qwen-mi300 eager-b200";
    for name in traces.split_whitespace() {
        let path = corpus_file(&format!("kineto/{name}.json.gz"));
        let run = open(&path);
        let classes = run.get::<Classes>();
        let kernels = || run.trace.ops.entries().filter(|(_, op)| op.kind() == OpKind::Kernel);
        let other: Nanos =
            kernels().filter(|(id, _)| classes.of(*id) == Other).map(|(_, op)| op.duration()).sum();
        let share = other.share_of(kernels().map(|(_, op)| op.duration()).sum());
        assert!(share < 0.05, "{name}: {share}");
    }
}
