//! What leaves the hub: OCI registries, signatures, and HTTP for plugins.
