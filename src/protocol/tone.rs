use serde::{Deserialize, Serialize};

macro_rules! tones {
    ($($variant:ident $name:literal),* $(,)?) => {
        /// A colour by meaning. The stylesheet holds each as `--tone-NAME`, for light and dark.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Tone { $($variant),* }

        impl Tone {
            /// In the order of `tone as usize`.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

tones! {
    // Causes on the critical path.
    Host "host", Launch "launch", Compute "compute", Communication "communication", Memory "memory",
    Gap "gap", Unknown "unknown",
    // Kernel classes; communication and memory are above.
    Gemm "gemm", Attention "attention", Moe "moe", Normalisation "normalisation",
    Elementwise "elementwise", Quantisation "quantisation", KvCache "kv-cache", Sampling "sampling",
    Convolution "convolution", Optimiser "optimiser", Other "other",
    // Host events.
    Python "python", Operator "operator", Range "range", Call "call", Wait "wait",
    // Judgements.
    Good "good", Bad "bad", Warning "warning", Neutral "neutral", Idle "idle",
    // Series with no meaning of their own.
    First "first", Second "second", Third "third", Fourth "fourth", Fifth "fifth", Sixth "sixth",
}

impl Tone {
    pub fn series(index: usize) -> Self {
        [Self::First, Self::Second, Self::Third, Self::Fourth, Self::Fifth, Self::Sixth][index % 6]
    }
}
