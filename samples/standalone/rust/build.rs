// Compiles the model for Cargo's target, and links it. `ingot` must be on the PATH.
use std::{env, fs, process::Command};

const MODEL: &str = "../../digits/model.onnx";

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let target = format!("llvm -mtriple={}", env::var("TARGET").unwrap());
    let status = Command::new("ingot")
        .args(["compile", MODEL, "--emit", "static", "--target", &target])
        .args(["-o", &format!("{out}/digits")])
        .status()
        .expect("cannot start ingot");
    assert!(status.success());
    fs::rename(format!("{out}/digits.a"), format!("{out}/libdigits.a")).unwrap();
    println!("cargo:rustc-link-search={out}");
    println!("cargo:rustc-link-lib=static=digits");
    println!("cargo:rerun-if-changed={MODEL}");
}
