//! `cargo install` gives one binary that needs nothing from the checkout.

use std::fs;

use crate::main_job::{ORDERS, debug_orders};
use crate::support::{Sandbox, repository};

#[test]
fn from_a_path_and_from_a_git_url() {
    let staging = Sandbox::new();
    let checkout = staging.project.to_str().unwrap();
    // A copy, so that uncommitted work is installed too, and so that the source can be deleted.
    let copy = r#"git -C "$0" ls-files -z --cached --others --exclude-standard | tar -C "$0" --null --ignore-failed-read -T - -c | tar -x"#;
    staging.run("sh", &["-c", copy, repository().to_str().unwrap()]);
    staging.run(
        "sh",
        &[
            "-c",
            "git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm test",
        ],
    );
    // The dependencies are built once for both, and without optimisation.
    let build = repository().join("target/install-test");
    let installed =
        [("--path", checkout.to_owned()), ("--git", format!("file://{checkout}"))].map(|(flag, source)| {
            let root = staging.root.path().join(flag.trim_start_matches('-'));
            let (root_flag, build_flag) =
                (format!("--root={}", root.display()), format!("--target-dir={}", build.display()));
            staging.run(
                env!("CARGO"),
                &["install", "--quiet", "--locked", "--debug", &root_flag, &build_flag, flag, &source],
            );
            assert_eq!(fs::read_dir(root.join("bin")).unwrap().count(), 1);
            root.join("bin/dapmcp")
        });
    fs::remove_dir_all(checkout).unwrap();
    for (binary, file) in installed.iter().flat_map(|binary| ORDERS.map(|file| (binary, file))) {
        let mut sandbox = Sandbox::new();
        sandbox.binary.clone_from(binary);
        debug_orders(&sandbox, file);
    }
}
