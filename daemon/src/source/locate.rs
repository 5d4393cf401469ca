//! From a location as it was written to the one line, or function, that it means.

use std::path::{Path, PathBuf};

use dapmcp_protocol::paths::real_path;

use super::anchor::anchor;
use super::find::{definitions, walk};
use super::{SourceFile, Sources};
use crate::error::{Code, Error, Result, nearest};
use crate::model::{Place, Site, Spot, shown_path};

const LISTED: usize = 6;

/// Its searches read the disk, so they belong on a blocking thread.
pub struct Locator<'a> {
    pub project: &'a Path,
    /// Where a relative path is tried first, in order.
    pub bases: Vec<&'a Path>,
    pub search_roots: &'a [PathBuf],
    pub sources: &'a Sources,
}

impl Locator<'_> {
    pub fn site(&self, spot: &Spot) -> Result<Site> {
        match spot {
            Spot::Line { file, line } => self.line(file, |_, _| Ok(*line)),
            Spot::Text { file, text } => self.line(file, |source, shown| line_holding(source, shown, text)),
            Spot::Function { file, name } => self.function(file.as_deref(), name),
        }
    }

    fn line(&self, name: &str, choose: impl FnOnce(&SourceFile, &str) -> Result<u32>) -> Result<Site> {
        let spelled = self.file(name)?;
        let file = real_path(&spelled);
        let shown = shown_path(&file, self.project);
        let unreadable =
            || Error::new(Code::BadLocation, format!("{shown} cannot be read"), "check its permissions");
        let source = self.sources.get(&file).ok_or_else(unreadable)?;
        let asked = choose(&source, &shown)?;
        let line = source.statements().map(|(line, _)| line).find(|line| *line >= asked);
        Ok(Site::Line {
            spelled: Some(spelled).filter(|spelled| *spelled != file),
            place: Place { file, line: line.unwrap_or(asked) },
            asked,
            gone: false,
            anchor: line.map(|line| anchor(&source, line)),
        })
    }

    fn function(&self, file: Option<&str>, name: &str) -> Result<Site> {
        let file = file.map(|file| self.file(file)).transpose()?.map(|file| real_path(&file));
        Ok(Site::Function { defined: self.definitions(file.as_deref(), name), name: name.to_owned(), file })
    }

    pub fn definitions(&self, file: Option<&Path>, name: &str) -> Vec<Place> {
        match file {
            Some(file) => definitions(std::iter::once(file.to_owned()), name),
            None => definitions(walk(self.project, false), name),
        }
    }

    /// An existing path, or else the one file that ends in it: the project's own before a library's.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let suffix = Path::new(name.trim_start_matches("./"));
        let in_any = |roots: &mut dyn Iterator<Item = &Path>| {
            roots.map(|root| root.join(suffix)).find(|path| path.is_file())
        };
        if let Some(path) = in_any(&mut self.bases.iter().copied().chain([self.project])) {
            return Ok(path);
        }
        if suffix.is_relative() {
            if let Some(path) =
                self.only(name, walk(self.project, false).filter(|path| path.ends_with(suffix)))?
            {
                return Ok(path);
            }
            if let Some(path) = in_any(&mut self.search_roots.iter().map(PathBuf::as_path)) {
                return Ok(path);
            }
            if let Some(path) =
                self.only(name, walk(self.project, true).filter(|path| path.ends_with(suffix)))?
            {
                return Ok(path);
            }
        }
        Err(self.missing(name, suffix))
    }

    fn only(&self, name: &str, found: impl Iterator<Item = PathBuf>) -> Result<Option<PathBuf>> {
        let mut found: Vec<PathBuf> = found.filter(|path| path.is_file()).collect();
        found.sort_by_cached_key(|path| real_path(path));
        found.dedup_by_key(|path| real_path(path));
        if found.len() < 2 {
            return Ok(found.pop());
        }
        let listed: Vec<_> = found.iter().take(LISTED).map(|path| shown_path(path, self.project)).collect();
        let message = format!("{} files end in {name}: {}", found.len(), listed.join(", "));
        Err(Error::new(Code::BadLocation, message, "give more of the path"))
    }

    fn missing(&self, name: &str, suffix: &Path) -> Error {
        let files: Vec<PathBuf> = walk(self.project, false).take(20_000).collect();
        let base_name = |path: &'_ Path| path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
        let alike = files.iter().filter(|file| file.extension() == suffix.extension());
        let names: Vec<String> = alike.filter_map(|file| base_name(file)).collect();
        let close = nearest(&base_name(suffix).unwrap_or_default(), names.iter().map(String::as_str));
        let next = match close.and_then(|close| files.iter().find(|file| file.ends_with(close))) {
            Some(file) => format!("did you mean {}?", shown_path(file, self.project)),
            None => "give an absolute path, or the end of a path in the project".to_owned(),
        };
        Error::new(Code::BadLocation, format!("no file {name} in {}", self.project.display()), next)
    }
}

fn line_holding(source: &SourceFile, file: &str, text: &str) -> Result<u32> {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let holding = |wanted: String| -> Vec<(u32, &str)> {
        source.statements().filter(|(_, line)| squeeze(line).contains(&wanted)).collect()
    };
    let mut found = holding(squeeze(text));
    if found.is_empty() {
        found = holding(squeeze(&text.replace("\\\"", "\"")));
    }
    if found.is_empty() {
        // Text in a comment means the statement below it.
        let all = (1..=source.line_count()).filter_map(|line| Some((line, source.line(line)?.trim())));
        found = all.filter(|(_, line)| line.contains(text.trim())).collect();
    }
    let row = |(line, text): &(u32, &str)| {
        format!("{file}:{line} `{}`", text.chars().take(100).collect::<String>())
    };
    match found[..] {
        [(line, _)] => Ok(line),
        [] => {
            let close = nearest(text, source.statements().map(|(_, text)| text));
            let close = source.statements().find(|(_, text)| Some(*text) == close);
            let next = close.map_or("give a line number, or text from one line".into(), |close| {
                format!("did you mean {}?", row(&close))
            });
            Err(Error::new(Code::BadLocation, format!("no line of {file} holds `{text}`"), next))
        }
        _ => {
            let rows: Vec<String> = found.iter().take(LISTED).map(row).collect();
            let message = format!("{} lines hold `{text}`: {}", found.len(), rows.join("; "));
            Err(Error::new(Code::BadLocation, message, "give the line number, or more of the text"))
        }
    }
}
