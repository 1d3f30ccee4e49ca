//! The built-in rules: fragments of kernel names, and the class that each stands for.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::Class::{self, *};
use crate::analysis::names::Symbol;

/// The first row with a fragment in the kernel's own name wins; failing that, the first with one
/// anywhere in the full name. Letter case is ignored. `^` and `$` stand for the edges of a word,
/// and `a+b` also needs `b` somewhere in the full name.
pub const RULES: &[(Class, &str)] = &[
    // Inductor names a kernel after every operator near it, collectives and GEMMs included.
    (Attention, "triton_tem+attention"),
    (Convolution, "triton_tem+convolution"),
    (Gemm, "triton_tem"),
    (Normalisation, "triton_red+rsqrt triton_per+rsqrt triton_poi+rsqrt triton_red+_norm triton_per+_norm"),
    (Quantisation, "triton_red+quant triton_per+quant triton_poi+quant"),
    (Elementwise, "triton_poi triton_red triton_per triton_for triton_spl"),
    // DeepEP works out where tokens go before it sends any.
    (Moe, "get_dispatch_layout"),
    (
        Communication,
        "nccl rccl hccl oneccl msccl nvshmem rocshmem deep_ep deepep ^pplx ^mori$ epdispatch epcombine \
         allreduce ^all_reduce allgather ^all_gather reducescatter reduce_scatter alltoall all_to_all all2all \
         ^a2a$ cross_device_reduce quickreduce quick_reduce multimem lamport userbuffers symm_mem sendrecv \
         ^dispatch$+dpsk ^combine$+dpsk ^notify$+dpsk dispatch_kernel+hybrid_ep combine_kernel+hybrid_ep \
         sync_kernel+hybrid_ep ^ag_nvl_kernel barrier_kernel+symmetric_memory signal_kernel+symmetric_memory \
         broadcast_on_stream fcollect_on_stream rdxn_on_stream barrier_on_stream sync_on_stream pcie_ipc \
         ^ar_gfx ^ag_gfx ^rs_gfx ^ar_ll_",
    ),
    (
        Optimiser,
        "multi_tensor_apply fused_adam ^adam$ ^adamw ^adagrad ^adafactor ^rmsprop ^sgd$ ^lamb$ optimizer",
    ),
    (
        Moe,
        "^moe fmoe ^expert routing router topkgating topk_softmax topk_sigmoid grouped_topk _topk_forward \
         matmul_ogs finalize_matmul bitmatrix grouped_gemm groupedgemm group_gemm gemm+groupproblemshape \
         ^bmm_+dynbatch expandinputrows topksoftmax computestridestmawarpspecialized route_radix",
    ),
    (
        KvCache,
        "and_cache store_kv set_kv set_mla_kv kv_buffer append_paged appendpaged update_kv updatekv \
         kv_indices page_indices slot_mapping block_table copy_blocks swap_blocks req_to_token gather_cache",
    ),
    (
        Attention,
        "attention attn fmha ^mha$ ^mla$ flash_fwd flash_bwd ^sage_fwd ^sdpa ^xqa ^pa_ batchprefill batchdecode \
         singleprefill singledecode mergestate merge_state reduce_segments ^_fwd_kernel _fwd_grouped_kernel \
         delta_rule ^gdn$ fused_recurrent selective_scan selective_state chunk_scan chunk_state chunk_fwd \
         state_passing mamba withkvcache mqa_logits ^gqa_d ^dsa_v ^kda$",
    ),
    (KvCache, "kvcache kv_cache"),
    (Normalisation, "^bn_fw ^bn_bw batchnorm batch_norm"),
    (
        Convolution,
        "^conv$ convol scudnn fprop dgrad wgrad winograd implicit_gemm igemm_fwd igemm_bwd igemm_wrw im2col \
         col2im ^fft2d nchwtonhwc nhwctonchw",
    ),
    (Gemm, "gemm gemv matmul nvjet cijk_ cublas marlin machete splitk ^bmm$ ^mm$ wvsplit xmma _tensorop_"),
    (Normalisation, "^norm$ rmsnorm layernorm groupnorm l2norm qknorm gammabeta rowwisemoments"),
    // Fused with a quantisation, an activation is still mostly an activation.
    (Elementwise, "act_and_mul silu gelu swiglu geglu"),
    (Quantisation, "quant ^cvt_ to_fp4 to_fp8 fp8_to scale_interleave qparam"),
    (
        Sampling,
        "sampl topk top_k ^topp$ ^top_p$ ^min_p$ argmax multinomial gumbel penalt logprob logits softmax \
         ^sort radixsort token_ids reduce_kernel+argmax",
    ),
    (Memory, "memcpy memset copybuffer fillbuffer ^dma$"),
    (
        Elementwise,
        "elementwise pointwise activation relu sigmoid tanh rotary ^rope mrope embedding dropout reduce \
         ^scan cumsum ^index gather scatter ^cat$ concat ^copy ^fill ^pad$ transpose permute ^pool ^cast$ \
         ^add$ ^mul$ ^scale$ clamp position arange tensorop at::native ^cub$ rocprim ^triton_",
    ),
];

struct Fragment {
    class: Class,
    starts_word: bool,
    ends_word: bool,
    also: Option<&'static str>,
}

struct Matcher {
    /// In the order of [`RULES`].
    fragments: Vec<Fragment>,
    searcher: Option<AhoCorasick>,
}

static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    let written =
        RULES.iter().flat_map(|&(class, row)| row.split_whitespace().map(move |text| (class, text)));
    let (fragments, texts): (Vec<Fragment>, Vec<&str>) = written
        .map(|(class, text)| {
            let (text, also) = text.split_once('+').map_or((text, None), |(text, also)| (text, Some(also)));
            let (starts_word, ends_word) = (text.starts_with('^'), text.ends_with('$'));
            (Fragment { class, starts_word, ends_word, also }, text.trim_matches(['^', '$']))
        })
        .unzip();
    Matcher { fragments, searcher: AhoCorasick::builder().ascii_case_insensitive(true).build(texts).ok() }
});

/// Whether `at` parts two words, in snake case or camel case.
fn is_word_edge(text: &[u8], at: usize) -> bool {
    let (Some(before), Some(after)) = (text[..at].last(), text.get(at)) else { return true };
    let ends_acronym = text.get(at + 1).is_some_and(u8::is_ascii_lowercase);
    !(before.is_ascii_alphabetic() && after.is_ascii_alphabetic())
        || (after.is_ascii_uppercase() && (before.is_ascii_lowercase() || ends_acronym))
}

fn first_match(text: &str, full: &str) -> Option<Class> {
    let Matcher { fragments, searcher } = &*MATCHER;
    let mut lowercase = None;
    let found = searcher.as_ref()?.find_overlapping_iter(text).filter(|found| {
        let fragment = &fragments[found.pattern().as_usize()];
        (!fragment.starts_word || is_word_edge(text.as_bytes(), found.start()))
            && (!fragment.ends_word || is_word_edge(text.as_bytes(), found.end()))
            && fragment
                .also
                .is_none_or(|also| lowercase.get_or_insert_with(|| full.to_ascii_lowercase()).contains(also))
    });
    found.map(|found| found.pattern().as_usize()).min().map(|first| fragments[first].class)
}

/// Past this, a name holds only the types of its parameters.
const SEARCHED_BYTES: usize = 1024;

pub fn by_name(full: &str) -> Class {
    let full = &full[..full.floor_char_boundary(SEARCHED_BYTES)];
    let path = Symbol::read(full).path;
    // DeepGEMM also holds an attention indexer and layout kernels, so its namespace counts last.
    let own = path.strip_prefix("deep_gemm::").unwrap_or(path);
    let anywhere = || first_match(full, full).filter(|&class| class != Communication);
    // A communicator among a kernel's parameters does not make it a collective.
    first_match(own, full).or_else(|| (own.len() < full.len()).then(anywhere)?).unwrap_or(Other)
}
