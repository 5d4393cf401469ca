//! What a binary's own debug information says of its sources. Everything here reads the disk.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use gimli::{Dwarf, EndianSlice, RunTimeEndian, Unit};
use object::{CompressionFormat, Object, ObjectSection, ReadCache};

use crate::model::Origin;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

/// `None` if there is none inside, or it is compressed or too large.
fn read<T>(binary: &Path, look: impl FnOnce(&Dwarf<Bytes>) -> Option<T>) -> Option<T> {
    use gimli::SectionId::*;
    const LARGEST: u64 = 512 << 20;
    let cache = ReadCache::new(File::open(binary).ok()?);
    let file = object::File::parse(&cache).ok()?;
    file.section_by_name(".debug_info")?;
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let load = |id: gimli::SectionId| {
        let is_needed = matches!(
            id,
            DebugInfo | DebugAbbrev | DebugLine | DebugStr | DebugLineStr | DebugStrOffsets | DebugAddr
        );
        let Some(section) = file.section_by_name(id.name()).filter(|_| is_needed) else {
            return Ok(EndianSlice::new(&[], endian));
        };
        let is_plain =
            section.compressed_file_range().is_ok_and(|range| range.format == CompressionFormat::None);
        let data = (is_plain && section.size() < LARGEST).then(|| section.data().ok()).flatten();
        data.map(|data| EndianSlice::new(data, endian)).ok_or(())
    };
    look(&Dwarf::load(load).ok()?)
}

fn path<const N: usize>(parts: [Option<Bytes>; N]) -> PathBuf {
    parts.into_iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect()
}

/// Every file in the line tables.
pub(super) fn sources(binary: &Path) -> Option<HashSet<PathBuf>> {
    read(binary, |dwarf| {
        let (mut found, mut units) = (HashSet::new(), dwarf.units());
        while let Some(header) = units.next().ok()? {
            let unit = dwarf.unit(header).ok()?;
            let Some(table) = unit.line_program.as_ref().map(|program| program.header()) else { continue };
            let text = |value| dwarf.attr_string(&unit, value).ok();
            for entry in table.file_names() {
                found.insert(path([
                    unit.comp_dir,
                    entry.directory(table).and_then(text),
                    text(entry.path_name()),
                ]));
            }
        }
        Some(found)
    })
}

/// A source of the project that GCC or Clang optimised, among the binary's first few.
pub fn optimised(binary: &Path, project: &Path) -> Option<PathBuf> {
    const MOST: usize = 64;
    read(binary, |dwarf| {
        let mut headers = dwarf.units();
        let units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
        let named = units.map(|unit| (path([unit.comp_dir, unit.name]), unit));
        let own = named.filter(|(file, _)| super::origin(file, project, &[]) == Origin::Project);
        own.take(MOST).find(|(_, unit)| is_optimised(dwarf, unit) == Some(true)).map(|(file, _)| file)
    })
}

/// GCC records its flags. Clang does not, but describes a function's calls only when it optimises.
fn is_optimised(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>) -> Option<bool> {
    let mut entries = unit.entries();
    let producer = entries.next_dfs().ok()??.1.attr_value(gimli::DW_AT_producer).ok()??;
    let producer = dwarf.attr_string(unit, producer).ok()?.to_string_lossy();
    if !producer.contains("clang version") {
        let level = producer.split(' ').rfind(|flag| flag.starts_with("-O"));
        return Some(level.is_some_and(|level| level != "-O0"));
    }
    loop {
        let (_, entry) = entries.next_dfs().ok()??;
        let has = |name| entry.attr_value(name).is_ok_and(|value| value.is_some());
        if entry.tag() == gimli::DW_TAG_subprogram && has(gimli::DW_AT_low_pc) {
            return Some(has(gimli::DW_AT_call_all_calls) || has(gimli::DW_AT_GNU_all_call_sites));
        }
    }
}
