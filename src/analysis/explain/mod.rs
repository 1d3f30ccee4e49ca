//! Where the time goes: kernels, devices, launches, host code, and what to make of them.
