//! Tranche's WebAssembly plugin host.
