//! Compiled programs: C, C++ and Rust executables.

use std::path::{Path, PathBuf};

use dapmcp_protocol::paths::real_path;

use super::ctest;
use super::executable::Executable;
pub use super::executable::Symbols;
use super::{Recipe, program};
use crate::adapters::Context;
use crate::adapters::native::{self as debuggers, Launch};
use crate::error::{Code, Error, Result};
use crate::model::*;
use crate::os::files;
use crate::os::table::Info;
use crate::source;

pub const RECIPE: Recipe = Recipe {
    language: "C or C++",
    adapters: debuggers::NAMES,
    manifests: &["CMakeLists.txt", "meson.build"],
    dialects: &[Dialect::C, Dialect::Cpp],
    claims: |_, _| true,
    finds: |_, _| false,
    launch: |words, context| Box::pin(launch(words, context)),
    recognises: |process| ["gdbserver", "lldb-server"].iter().any(|name| process.name.starts_with(name)),
    attach: |attachment, process, context| Box::pin(attach(attachment, process, context)),
    attach_advice: crate::adapters::advice::on_tracing,
    command_for: |file, project| Ok((command_for(file, project)?, project.to_owned())),
};

async fn attach(attachment: &Attachment, process: Option<&Info>, context: &Context) -> Result<Plan> {
    let running = process.filter(|_| attachment.process.is_some()).and_then(|process| process.exe.as_deref());
    let executable = attachment.program.as_deref().or(running);
    let facts = executable.and_then(Executable::read);
    let is_inside = facts.as_ref().is_some_and(|facts| facts.symbols == Symbols::Inside);
    let mut plan = debuggers::attach(context, attachment, !is_inside).await?;
    if let Some((executable, facts)) = executable.zip(facts) {
        describe(&mut plan, executable, &facts, context);
    }
    Ok(plan)
}

/// What a plan should know about the executable that it debugs.
fn describe(plan: &mut Plan, program: &Path, facts: &Executable, context: &Context) {
    let shown = |path: &Path| shown_path(&real_path(path), &context.project);
    let libraries = facts.libraries(program, context);
    plan.binary = Some(program.to_owned());
    plan.forks_unseen = facts.forks;
    if facts.symbols == Symbols::Missing {
        let shown = shown(program);
        let none_has_any = libraries.iter().all(|(_, library)| library.symbols == Symbols::Missing);
        plan.unbindable = none_has_any.then(|| format!("{shown} has no debug information"));
        plan.notes.push(format!("{shown} has no debug information, so no lines or variables; rebuild it with -g (cargo: without --release)"));
    }
    let (bare, described): (Vec<_>, Vec<_>) =
        libraries.into_iter().partition(|(_, library)| library.symbols == Symbols::Missing);
    if !bare.is_empty() {
        let names: Vec<_> = bare.iter().take(4).map(|(path, _)| shown(path)).collect();
        plan.notes.push(format!(
            "no debug information in {}, so no lines or variables there; rebuild with -g",
            names.join(", ")
        ));
    }
    plan.libraries = described.into_iter().map(|(path, _)| path).collect();
}

/// The file that a command's first word names, if it can be debugged. It runs nothing.
pub fn executable(word: &str, context: &Context) -> Result<(PathBuf, Symbols)> {
    examine(word, context).map(|(program, facts)| (program, facts.symbols))
}

/// `None` if the file is no executable.
pub fn symbols(path: &Path) -> Option<Symbols> {
    Executable::read(path).map(|facts| facts.symbols)
}

fn is_source(file: &Path) -> bool {
    RECIPE.has_source(file) || Dialect::Rust.has_file(file)
}

fn examine(word: &str, context: &Context) -> Result<(PathBuf, Executable)> {
    /// They run the program in another process, or in a debugger that is not its language's.
    const TOOLS: &str = "make sh bash zsh sudo time timeout xargs strace valgrind \
        ctest go node npm npx java mvn ruby php dotnet uv";
    let unsupported =
        |what: &str, next: &str| Error::new(Code::BadCommand, format!("{word} is {what}"), next);
    if TOOLS.split_whitespace().any(|tool| tool == word) && !context.cwd.join(word).is_file() {
        let next = match context.adapter {
            Some(_) => "leave `adapter` out, or give the executable itself",
            None => "give the command that it would run",
        };
        return Err(unsupported("a tool that would run the program, where the debugger cannot follow", next));
    }
    let program = program(word, context)?;
    let facts = Executable::read(&program).ok_or_else(|| match is_source(word.as_ref()) {
        true => unsupported("a source file", "build it with debug information, and give the executable"),
        false => unsupported(
            "neither an executable nor a script in a language that dapmcp debugs",
            "give the command that it would run",
        ),
    })?;
    if !files::is_executable(&program) {
        return Err(Error::new(
            Code::BadCommand,
            format!("{word} may not be executed"),
            format!("run `chmod +x {}`", quote(word)),
        ));
    }
    Ok((program, facts))
}

async fn launch(words: &[String], context: &mut Context) -> Result<Plan> {
    if Path::new(&words[0]).file_stem().is_none_or(|name| name != "ctest") {
        return plan(words, context).await;
    }
    let test = ctest::select(words, context).await?;
    let mut plan = plan(&test.command, context).await?;
    plan.notes.extend(test.notes);
    Ok(plan)
}

pub async fn plan(words: &[String], context: &Context) -> Result<Plan> {
    let (program, facts) = examine(&words[0], context)?;
    // A failing assertion then raises SIGTRAP, after its message.
    const BREAK: &str = "GTEST_BREAK_ON_FAILURE";
    let breaks = facts.is_googletest && context.env.get(BREAK).is_none();
    // The check for leaks cannot run under a debugger, and would turn a clean exit into an error.
    let options = format!("detect_leaks=0:{}", context.env.get("LSAN_OPTIONS").unwrap_or_default());
    let env = [breaks.then_some((BREAK, "1")), facts.checks_leaks.then_some(("LSAN_OPTIONS", &*options))];
    let env: Vec<_> = env.into_iter().flatten().collect();
    let launch = Launch {
        program: &program,
        args: &words[1..],
        cwd: &context.cwd,
        env: &env,
        external_symbols: facts.symbols == Symbols::Elsewhere,
    };
    let mut plan = debuggers::launch(context, &launch).await?;
    describe(&mut plan, &program, &facts, context);
    plan.notes.extend(on_interpreter(&words[0]));
    if facts.is_googletest {
        plan.ran_no_test = |output| output.contains("Running 0 tests from 0 test");
    }
    plan.entry = Some(Location { spot: Spot::Function { file: None, name: "main".into() }, condition: None });
    Ok(plan)
}

/// It is not refused, since a fault in the interpreter or in a native extension can be found this way.
fn on_interpreter(word: &str) -> Option<String> {
    const WITHOUT_DEBUGGER: &str = "perl lua luajit tclsh awk gawk mawk Rscript julia deno bun guile racket \
        sbcl pwsh dart dash ksh fish";
    let name = Path::new(word).file_stem()?.to_str()?;
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    WITHOUT_DEBUGGER.split_whitespace().any(|known| known == name).then(|| {
        format!(
            "this debugs {name} itself, as native code: a script's lines, variables and errors are not seen; \
             debug_adapters action=add registers a debugger for its language"
        )
    })
}

/// The project's sources that were edited after one of `binaries` was built from them, each with
/// that one. It reads the disk.
pub fn stale_sources(binaries: &[PathBuf], project: &Path) -> Vec<(PathBuf, PathBuf)> {
    if binaries.is_empty() {
        return Vec::new();
    }
    let stale = |file: PathBuf| {
        let binary = source::outdated(binaries, &file, project, None)?;
        holds(&binary, &file).then_some((file, binary))
    };
    source::walk(project, false).filter(|file| is_source(file)).filter_map(stale).take(50).collect()
}

/// Where the line tables are elsewhere, the symbols may still hold the file's name.
fn holds(binary: &Path, file: &Path) -> bool {
    const LARGEST: u64 = 512 << 20;
    source::is_built_from(binary, file).unwrap_or_else(|| {
        let is_small = binary.metadata().is_ok_and(|found| found.len() < LARGEST);
        let bytes = if is_small { std::fs::read(binary).unwrap_or_default() } else { Vec::new() };
        let name = [file.file_name().unwrap_or_default().as_encoded_bytes(), b"\0"].concat();
        memchr::memmem::find_iter(&bytes, &name).any(|at| at > 0 && b"\0/\\".contains(&bytes[at - 1]))
    })
}

/// The one executable in the project whose debug information names the source file.
pub fn command_for(file: &Path, project: &Path) -> Result<String> {
    const BY_PRODUCTS: &[&str] =
        &["deps", "CMakeFiles", "incremental", "site-packages", "node_modules", ".venv"];
    let is_candidate = |path: &PathBuf| {
        let below = path.strip_prefix(project).unwrap_or(path);
        let is_by_product = below.iter().any(|part| BY_PRODUCTS.iter().any(|folder| part == *folder));
        let is_program = path.extension().is_none_or(|extension| extension == "exe" || extension == "out");
        is_program
            && !is_by_product
            && !below.to_string_lossy().contains("debug/build/")
            && files::is_executable(path)
    };
    let mentions =
        |path: &PathBuf| symbols(path).is_some_and(|found| found != Symbols::Missing) && holds(path, file);
    let found = source::walk(project, true).filter(is_candidate).take(200).filter(mentions);
    let commands: Vec<String> =
        found.map(|path| quote(&format!("./{}", shown_path(&path, project)))).collect();
    let shown = shown_path(file, project);
    match &commands[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(
            Code::NotFound,
            format!("no executable in the project was built from {shown}"),
            "build it with debug information, or give `command`",
        )),
        several => Err(Error::new(
            Code::BadArgument,
            format!("several executables may hold {shown}: {}", several.join(", ")),
            "give one as `command`",
        )),
    }
}
