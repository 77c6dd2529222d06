//! What wit-bindgen generates. Each hook has a world of its own, so that a component exports only those it has.

#![allow(missing_docs, unsafe_code, reason = "generated code for the canonical ABI")]

pub mod base {
    wit_bindgen::generate!({ world: "base", pub_export_macro: true });
}

pub mod validate {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package tranche:sdk; world validate-hook { export tranche:plugin/validate@0.1.1; }",
        world: "tranche:sdk/validate-hook",
        generate_all,
        pub_export_macro: true,
    });
}

pub mod select {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package tranche:sdk; world select-hook { export tranche:plugin/select@0.1.1; }",
        world: "tranche:sdk/select-hook",
        generate_all,
        pub_export_macro: true,
    });
}

pub mod gate {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package tranche:sdk; world gate-hook { export tranche:plugin/gate@0.1.1; }",
        world: "tranche:sdk/gate-hook",
        generate_all,
        pub_export_macro: true,
    });
}

pub mod action {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package tranche:sdk; world action-hook { export tranche:plugin/action@0.1.1; }",
        world: "tranche:sdk/action-hook",
        generate_all,
        pub_export_macro: true,
    });
}

pub mod report {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package tranche:sdk; world report-hook { export tranche:plugin/report@0.1.1; }",
        world: "tranche:sdk/report-hook",
        generate_all,
        pub_export_macro: true,
    });
}

pub mod inspect {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package tranche:sdk; world inspect-hook { export tranche:inspect/inspect@0.0.1; }",
        world: "tranche:sdk/inspect-hook",
        generate_all,
        pub_export_macro: true,
    });
}
