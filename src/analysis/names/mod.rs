//! Short forms of long names.

mod symbol;

pub use symbol::Symbol;

use crate::protocol::Cell;
use crate::units::format::ellipsis;

const LONGEST: usize = 64;

/// PyTorch's kernels that do whatever their functor says.
const GENERIC: [&str; 4] = ["elementwise_kernel", "reduce_kernel", "multi_tensor_apply", "trampoline_kernel"];
/// What a functor's name holds, and what only the plumbing around one does.
const FUNCTOR: [&str; 7] = ["Functor", "functor", "_kernel", "Ops", "_cuda", "_scalar", "_impl"];
const PLUMBING: [&str; 6] = ["gpu_", "BinaryFunctor", "UnaryFunctor", "BinaryOp", "UnaryOp", "PointwiseOp"];

fn functor(arguments: &str) -> Option<&str> {
    let words = arguments.split(|letter| !symbol::is_identifier(letter) && letter != ':');
    words.filter_map(|path| path.rsplit(':').next()).find(|word| {
        FUNCTOR.iter().any(|part| word.contains(part)) && !PLUMBING.iter().any(|part| word.contains(part))
    })
}

/// Tensile spells out every tuning parameter. The layout and the tile tell its kernels apart.
fn tensile(name: &str) -> Option<String> {
    let mut words = name[name.find("Cijk_")?..].split('_');
    let layout: Vec<&str> = words.by_ref().take(4).collect();
    Some(format!("{}_{}", layout.join("_"), words.find(|word| word.starts_with("MT"))?))
}

/// A kernel's name without its return type, namespaces, wrappers, template arguments and parameters.
pub fn short_name(full: &str) -> String {
    let Symbol { name, rest, .. } = Symbol::read(full);
    let is_generic = rest.starts_with('<') && GENERIC.iter().any(|generic| name.contains(generic));
    let special = match is_generic.then(|| functor(rest)).flatten() {
        Some(functor) if name.contains("elementwise") => Some(format!("elementwise<{functor}>")),
        Some(functor) => Some(format!("{name}<{functor}>")),
        None => tensile(name),
    };
    ellipsis(special.as_deref().unwrap_or(name), LONGEST)
}

/// A host event's name, without a Python frame's directories or an object's address.
pub fn short_host_name(full: &str) -> String {
    if let Some((method, _)) = full.split_once(" object at 0x").filter(|_| full.starts_with('<')) {
        return ellipsis(&format!("{method}>"), LONGEST);
    }
    let file_end = full.find(".py(").unwrap_or(0);
    let file_start = full[..file_end].rfind(['/', '\\']).map_or(0, |slash| slash + 1);
    let name = &full[file_start..];
    ellipsis(name.strip_prefix("autograd::engine::").unwrap_or(name), LONGEST)
}

pub fn kernel_cell(full: &str) -> Cell {
    Cell::Name { short: short_name(full), full: full.to_owned() }
}

pub fn host_cell(full: &str) -> Cell {
    Cell::Name { short: short_host_name(full), full: full.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [(&str, &str); 13] = [
        ("void ns::(anonymous namespace)::scale<float, 4>(float*)", "scale"),
        ("void ns::<unnamed>::scale<(int)4>(T1 *)", "scale"),
        ("std::enable_if<((8)>(0)), void>::type vllm::rms_norm<float>(float*)", "rms_norm"),
        ("void cutlass::Kernel2<cutlass_80_gemm_tn>(cutlass_80_gemm_tn::Params)", "cutlass_80_gemm_tn"),
        ("void cutlass::device_kernel<flash::enable_sm90_or_later<flash::Fwd<int>>>(int)", "Fwd"),
        ("_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalIiEEEEvv", "GemmUniversal"),
        ("_ZN7ck_tile6kentryILi2ENS_7FmhaFwdIDF16bEEEEvv.kd", "FmhaFwd"),
        ("_Z5saxpy4Args", "saxpy"),
        ("Cijk_Alik_Bljk_BBS_BH_UserArgs_MT256x32x64_MI16x16x1_SN", "Cijk_Alik_Bljk_BBS_MT256x32x64"),
        (
            "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl<BinaryFunctor<float, \
             at::native::binary_internal::MulFunctor<float> > > >(int)",
            "elementwise<MulFunctor>",
        ),
        ("Memcpy DtoH (Device -> Pageable)", "Memcpy DtoH (Device -> Pageable)"),
        ("<img src=x>", "<img src=x>"),
        ("_Z99é", "_Z99é"),
    ];

    #[test]
    fn kernels_keep_the_part_that_tells_them_apart() {
        for (full, short) in NAMES {
            assert_eq!(short_name(full), short);
        }
    }

    #[test]
    fn a_name_cut_anywhere_still_has_a_short_form() {
        for (full, _) in NAMES {
            for (end, _) in full.char_indices().filter(|&(end, _)| end > 0) {
                assert!(!short_name(&full[..end]).is_empty(), "{}", &full[..end]);
            }
        }
    }

    #[test]
    fn host_names_lose_directories_and_addresses() {
        assert_eq!(short_host_name("a/b/model.py(12): forward"), "model.py(12): forward");
        assert_eq!(
            short_host_name("<built-in method to of Tensor object at 0x7f>"),
            "<built-in method to of Tensor>"
        );
    }
}
