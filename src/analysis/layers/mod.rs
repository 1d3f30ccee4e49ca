//! The model's layers, recorded or found from repetition.
