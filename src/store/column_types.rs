//! Gives each attribute's column one type in all of a folder's files, as other engines expect.
//!
//! A new file takes the folder's types, and a value that does not fit goes into its JSON column. Only
//! `compact` changes a type, since it can rewrite the files that have the old one.

use std::collections::BTreeMap;

use super::columns::{AttributeColumns, Kind};
use super::plan::unless_damaged;
use super::{Result, Store};
use crate::db::{Family, Write};
use crate::fix::Key;

const KEY: &str = "store/column_types";
/// Any further attribute gets no column.
const MOST_NAMES: usize = 4096;

pub(super) type ColumnTypes = BTreeMap<String, Kind>;

/// A first few whole numbers do not show that the next will be whole, unless the key says so.
fn first_type(name: &str, seen: Kind) -> Kind {
    let may_have_fractions = matches!(
        Key::named(name),
        Key::Text(_) | Key::HDOP | Key::ACCURACY_M | Key::BATTERY_PERCENT
    );
    match seen {
        Kind::Int if may_have_fractions => Kind::Float,
        _ => seen,
    }
}

/// A float column holds the whole numbers too.
fn widen(types: &mut ColumnTypes, columns: AttributeColumns) {
    for (name, kind) in columns {
        if kind == Kind::Float && types.get(&name) == Some(&Kind::Int) {
            types.insert(name, kind);
        }
    }
}

fn add_new(types: &mut ColumnTypes, columns: impl IntoIterator<Item = (String, Kind)>) {
    for (name, kind) in columns {
        if types.len() < MOST_NAMES {
            types.entry(name).or_insert(kind);
        }
    }
}

impl Store {
    /// Returns the types once the change is on disk.
    fn change_column_types(&self, change: impl FnOnce(&mut ColumnTypes)) -> Result<ColumnTypes> {
        let db = &self.files.db;
        let mut saved = self.column_types.lock();
        if saved.is_none() {
            *saved = db.get(Family::Meta, KEY)?;
        }
        let mut types = saved.clone().unwrap_or_else(|| self.types_in_the_files());
        change(&mut types);
        if saved.as_ref() != Some(&types) {
            let mut write = Write::default();
            write.put(Family::Meta, KEY, &types);
            db.commit(write)?;
            *saved = Some(types.clone());
        }
        Ok(types)
    }

    /// For a folder that has none saved. A file that cannot be read must not keep others from being written.
    fn types_in_the_files(&self) -> ColumnTypes {
        let mut types = ColumnTypes::new();
        for segment in self.contents().segments() {
            let columns = segment.attribute_columns().unwrap_or_default();
            add_new(&mut types, columns.clone());
            widen(&mut types, columns);
        }
        types
    }

    pub(super) fn with_the_folders_types(
        &self,
        columns: AttributeColumns,
    ) -> Result<AttributeColumns> {
        if columns.is_empty() {
            return Ok(columns);
        }
        let first_types = columns
            .iter()
            .map(|(name, seen)| (name.clone(), first_type(name, *seen)));
        let types = self.change_column_types(|types| add_new(types, first_types))?;
        let typed = |(name, _)| types.get(&name).map(|kind| (name, *kind));
        Ok(columns.into_iter().filter_map(typed).collect())
    }

    /// Widens each type that fractions have outgrown, and rewrites the files that differ from the folder.
    pub(super) fn mend_column_types(&self) -> Result<()> {
        let partitions = self.partitions().into_iter();
        let mut inspected = Vec::new();
        for segment in partitions.flat_map(|partition| self.sound_segments(partition)) {
            let outcome = segment.attribute_columns().and_then(|written| {
                let best = segment.open()?.outline.attribute_counts.columns();
                inspected.push((segment.clone(), written, best));
                Ok(())
            });
            unless_damaged(&segment, outcome)?;
        }
        let types = self.change_column_types(|types| {
            for (_, written, best) in &inspected {
                add_new(types, written.clone());
                widen(types, best.clone());
            }
        })?;
        for (segment, written, _) in inspected {
            if written
                .iter()
                .any(|(name, kind)| types.get(name) != Some(kind))
            {
                self.merge(segment.entry.partition, vec![segment])?;
            }
        }
        Ok(())
    }
}
