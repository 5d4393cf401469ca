//! Xdebug, through a bridge of ours from DBGp to DAP: finding it in a PHP, and its settings.

mod breakpoints;
mod dbgp;
mod hub;
mod inside;
mod motion;
mod process;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use self::hub::{Hub, Mode};
use super::advice::Package;
use super::{Context, Debugger, Found, helper};
use crate::error::{Code, Error, Result};
use crate::model::*;
use crate::os::{self, files};

pub const NAME: &str = "xdebug";

pub const DEBUGGER: Debugger = Debugger {
    name: NAME,
    languages: "PHP",
    find: |context| {
        Box::pin(async {
            let php = Php::probe(&interpreter("php", context)?, &[], context).await?;
            Ok(Found { place: format!("in {}", php.path.display()), install: None })
        })
    },
};

const SETTINGS: &[&str] = &[
    "xdebug.mode=debug",
    "xdebug.start_with_request=yes",
    "xdebug.log_level=0",
    // The default of a few hundred ends sound programs, and no limit overflows the C stack.
    "xdebug.max_nesting_level=10000",
    // The optimizer removes statements and variables.
    "opcache.enable=0",
];

/// An interpreter that has Xdebug.
#[derive(Deserialize)]
pub struct Php {
    #[serde(skip)]
    pub path: PathBuf,
    /// `-n`: it reads no file of settings, ours included.
    #[serde(skip)]
    reads_no_settings: bool,
    version: String,
    /// Its version, if it is enabled.
    xdebug: Option<String>,
    /// Its file, if that is among the extensions.
    file: Option<String>,
    include_path: Vec<PathBuf>,
}

pub fn interpreter(word: &str, context: &Context) -> Result<PathBuf> {
    context.which(word).ok_or_else(|| {
        let both = Package {
            apt: "php-cli php-xdebug",
            dnf: "php-cli php-pecl-xdebug3",
            pacman: "php xdebug",
            ..Package::named("php")
        };
        Error::new(Code::NoDebugger, format!("`{word}` was not found"), both.advice("install PHP and Xdebug"))
    })
}

impl Php {
    /// `options` are those of the command that choose its settings.
    pub async fn probe(path: &Path, options: &[String], context: &Context) -> Result<Self> {
        let (name, code) =
            (path.display().to_string(), include_str!("probe.php").trim_start_matches("<?php"));
        let mut spawn =
            context.spawn([std::slice::from_ref(&name), options, &["-r".into(), code.into()]].concat());
        spawn.env.set("XDEBUG_MODE", "off");
        let broken = |why: String| {
            Error::new(
                Code::NoDebugger,
                format!("{name} did not run as PHP 7.4 or newer does: {why}"),
                "check it with `php -v`",
            )
        };
        let output = os::process::output(&spawn, Duration::from_secs(20))
            .await
            .map_err(|cause| broken(cause.to_string()))?;
        let found = String::from_utf8_lossy(&output.stdout)
            .lines()
            .find_map(|line| serde_json::from_str::<Self>(line).ok());
        let said = || {
            String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat())
                .trim()
                .chars()
                .take(200)
                .collect()
        };
        let reads_no_settings = options.iter().any(|option| option == "-n");
        let php = Self { path: path.into(), reads_no_settings, ..found.ok_or_else(|| broken(said()))? };
        match (&php.xdebug, &php.file) {
            (None, None) => Err(php.lacks("has no Xdebug")),
            (Some(version), _) if version.starts_with("2.") => {
                Err(php.lacks("has Xdebug 2, and 3 is needed"))
            }
            _ => Ok(php),
        }
    }

    fn lacks(&self, what: &str) -> Error {
        let by_hand = match os::WINDOWS {
            true => "put php_xdebug.dll from xdebug.org/download in PHP's ext folder",
            false => "run `pecl install xdebug`",
        };
        let package = Package {
            apt: "php@-xdebug",
            dnf: "php-pecl-xdebug3",
            pacman: "xdebug",
            apk: "php#-pecl-xdebug",
            ..Package::named("")
        };
        // The system's package serves the system's PHP only, and its name may hold the version.
        let next = match self.path.starts_with("/usr/bin") || self.path.starts_with("/bin") {
            true => package
                .advice(by_hand)
                .replace('@', &self.version)
                .replace('#', &self.version.replace('.', "")),
            false => by_hand.to_owned(),
        };
        Error::new(Code::NoDebugger, format!("{} (PHP {}) {what}", self.path.display(), self.version), next)
    }

    /// Each as `name=value`.
    pub fn settings(&self) -> Vec<String> {
        let load =
            self.file.as_ref().filter(|_| self.xdebug.is_none()).map(|_| "zend_extension=xdebug".to_owned());
        load.into_iter().chain(SETTINGS.iter().map(|setting| (*setting).to_owned())).collect()
    }

    pub fn library_roots(&self, context: &Context) -> Vec<PathBuf> {
        let shared = self
            .include_path
            .iter()
            .filter(|folder| folder.is_absolute() && !folder.starts_with(&context.project));
        shared.cloned().chain(vendor_folders(context)).collect()
    }

    /// An environment in which every PHP has our settings, since a child does not inherit flags.
    fn environment(&self, context: &Context) -> Result<Env> {
        let text = self.settings().join("\n") + "\n";
        let folder = context.home.adapters().join("xdebug-settings").join(if self.xdebug.is_some() {
            "enabled"
        } else {
            "loading"
        });
        let file = folder.join("dapmcp.ini");
        if std::fs::read_to_string(&file).ok().as_ref() != Some(&text) {
            files::private_dir(&folder)
                .and_then(|()| files::replace(&file, text.as_bytes()))
                .map_err(Error::internal)?;
        }
        let mut env = context.env.clone();
        // An empty entry stands for PHP's own folder, and an empty list for none.
        let before = match env.get("PHP_INI_SCAN_DIR") {
            Some("") => String::new(),
            theirs => format!("{}{}", theirs.unwrap_or_default(), os::PATH_SEPARATOR),
        };
        env.set("PHP_INI_SCAN_DIR", format!("{before}{}", folder.display()));
        env.set("XDEBUG_MODE", "debug");
        env.set("COMPOSER_ALLOW_XDEBUG", "1");
        Ok(env)
    }
}

fn vendor_folders(context: &Context) -> Vec<PathBuf> {
    let inside = context.cwd.ancestors().filter(|folder| folder.starts_with(&context.project));
    inside.chain([&*context.project, &*context.cwd]).map(|folder| folder.join("vendor")).collect()
}

/// `argv` is the whole command. With `is_script`, its own process runs the code.
pub fn launch(php: &Php, mut argv: Vec<String>, is_script: bool, context: &Context) -> Result<Plan> {
    if php.reads_no_settings {
        argv.splice(1..1, php.settings().into_iter().map(|setting| format!("-d{setting}")));
    }
    let program = Spawn::new(argv, &context.cwd, &php.environment(context)?);
    let mut plan = plan(
        format!("{NAME}, {}", context.shown_program(&php.path)),
        Mode::Launch { program, is_script },
        context,
    );
    plan.library_roots = php.library_roots(context);
    plan.search_roots.clone_from(&plan.library_roots);
    Ok(plan)
}

/// Waits for Xdebug to connect.
pub fn listen(host: &str, port: u16, context: &Context) -> Plan {
    let plan = plan(NAME.into(), Mode::Listen { host: host.into(), port }, context);
    Plan {
        request: Request::Attach,
        program: Program::Foreign { pid: None },
        library_roots: vendor_folders(context),
        notes: vec![format!("listening for PHP that is started with {}", connecting(port))],
        ..plan
    }
}

/// What makes a PHP connect to this port.
pub fn connecting(port: u16) -> String {
    format!("XDEBUG_MODE=debug XDEBUG_SESSION=1 XDEBUG_CONFIG=client_port={port}")
}

fn plan(debugger: String, mode: Mode, context: &Context) -> Plan {
    let bridge = Endpoint::Bridge(Arc::new(Hub::new(mode, context.project.clone())));
    let mut plan = Plan::new(debugger, bridge, json!({}), context.cwd.clone(), context.env.clone());
    plan.quirks = Quirks {
        adapter_id: NAME.into(),
        helper: Some(helper::in_bridge()),
        exact_depth: true,
        ..Quirks::default()
    };
    plan
}
