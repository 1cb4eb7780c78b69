//! Backups, restores, damage and repairs.

use std::fs;
use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::model::{Bounds, Model, Standing};
use super::{DEVICES, Simulation};
use crate::backup::{self, BackupPlan, Copies, Destination};
use crate::db::{Db, FORMAT_FILE};
use crate::node::{Node, Role, folder};
use crate::ops::backup::{BeginBackup, EndBackup};
use crate::ops::repair::Verify;
use crate::ops::{Operation, Reporter, lanes};
use crate::store::Entry;

#[derive(Default)]
pub(super) struct Backups {
    /// With the model as it was when it began.
    pub under_way: Option<(BackupPlan, Model)>,
    written: Option<Model>,
}

/// As the command does, but without a socket. Says whether the node still had every file.
fn copy_out(node: &Node, plan: &BackupPlan, folder: &std::path::Path) -> Result<bool> {
    let mut copies = Copies::check(folder, |_, _| ());
    let mut destination = Destination::claim(folder, &mut copies, plan)?;
    for (number, file) in plan.list.files.iter().enumerate() {
        if destination.has_sound_copy(file) {
            continue;
        }
        let Ok(mut source) = node.services.backups.open_file(plan.list.id, number) else {
            return Ok(false);
        };
        let mut copy = destination.begin_copy()?;
        io::copy(&mut source, &mut copy)?;
        destination.finish_copy(copy, file)?;
    }
    destination.commit()?;
    EndBackup {
        id: plan.list.id,
        written: Some(plan.list.taken),
    }
    .run(&node.services, &mut Reporter::silent())?;
    Ok(true)
}

impl Simulation {
    fn backup_folder(&self) -> PathBuf {
        self.folder.path().join("backup")
    }

    /// In two steps, between which anything may happen.
    pub(super) fn back_up(&mut self) {
        let Some((plan, model)) = self.backup.under_way.take() else {
            if self.damaged.is_none() {
                self.tell("begin a backup", ());
                self.backup.under_way = self
                    .attempt_operation(BeginBackup)
                    .map(|plan| (plan, self.model.clone()));
                self.recover();
            }
            return;
        };
        self.tell("finish the backup", ());
        let folder = self.backup_folder();
        fs::create_dir_all(&folder).unwrap();
        let succeeded = self.attempt(|node| copy_out(node, &plan, &folder)) == Some(true);
        self.recover();
        let is_written = backup::read_list(&folder).is_ok_and(|list| list.id == plan.list.id);
        assert!(is_written || !succeeded);
        if is_written {
            self.backup.written = Some(model);
        }
    }

    pub(super) fn restore(&mut self) {
        let Some(model) = self.backup.written.clone() else {
            return;
        };
        self.tell("restore", ());
        self.stop();
        let folder = self.backup_folder();
        let data_dir = self.config.data_dir.clone();
        fs::remove_dir_all(&data_dir).unwrap();
        loop {
            self.with_faults(|| {
                let _locked = folder::lock(&data_dir)?;
                backup::restore(&folder, &backup::read_list(&folder)?, &data_dir, |_| ())
            });
            self.world.lock().crashed = false;
            if data_dir.join(FORMAT_FILE).exists() && !data_dir.join(backup::RESTORING).exists() {
                break;
            }
        }
        self.model = Model {
            excused_error_ms: self.model.excused_error_ms,
            ..model
        };
        self.damaged = None;
        self.start(Role::Server);
    }

    pub(super) fn damage_or_repair(&mut self) {
        if self.damaged.is_some() {
            self.repair_the_damage()
        } else {
            self.damage_a_segment()
        }
    }

    fn damage_a_segment(&mut self) {
        let node = self.node();
        let ((), segments) = node.services.store.pin_with(|| ());
        let Some(segment) = self.random.choice(&segments) else {
            return;
        };
        self.tell("damage", &segment.entry);
        let path = self.config.data_dir.join(segment.entry.path());
        let sound = fs::read(&path).unwrap();
        let mut rotten = sound.clone();
        rotten[self.random.usize(..sound.len())] ^= 1 << self.random.u8(..8);
        fs::write(&path, rotten).unwrap();
        assert_eq!(
            node.services.store.verify(|_, _| ()).unwrap().damaged.len(),
            1
        );
        self.readers.clear();
        self.damaged = Some((path, sound));
    }

    pub(super) fn repair_the_damage(&mut self) {
        let Some((path, sound)) = self.damaged.clone() else {
            return;
        };
        let ((), segments) = self.node().services.store.pin_with(|| ());
        let entries: Vec<_> = segments
            .into_iter()
            .filter(|one| one.is_damaged())
            .map(|one| one.entry.clone())
            .collect();
        let has_a_copy = self.chance(50);
        self.tell("repair", has_a_copy);
        for entry in &entries {
            if has_a_copy {
                fs::create_dir_all(path.with_file_name("")).unwrap();
                fs::write(&path, &sound).unwrap();
                continue;
            }
            for id in DEVICES
                .into_iter()
                .filter(|id| (&*entry.first_device..=&*entry.last_device).contains(id))
            {
                let device = self.model.device(id);
                for bounds in [&mut device.stored, &mut device.held] {
                    bounds.remove(
                        |fix| (entry.first_time..=entry.last_time).contains(&fix.time),
                        false,
                    );
                }
            }
        }
        self.repair(Role::Server);
        self.trim_the_copy_to_the_store(|device, fix| {
            let held_it = |entry: &Entry| {
                (&*entry.first_device..=&*entry.last_device).contains(&device)
                    && (entry.first_time..=entry.last_time).contains(&fix.time)
            };
            !has_a_copy && entries.iter().any(held_it)
        });
        self.readers.clear();
        self.damaged = None;
    }

    /// Runs it again until it ends.
    fn repair(&mut self, role: Role) {
        while self
            .attempt_operation(Verify {
                repair: true,
                with_unlisted: false,
            })
            .is_none()
        {
            if self.world.lock().crashed {
                self.stop();
                self.start(role);
            }
            self.recover();
        }
        self.recover();
    }

    pub(super) fn lose_the_database(&mut self) {
        if self.damaged.is_some() {
            return;
        }
        self.tell("lose the database", ());
        let node = self.node();
        lanes::drain_unless_paused(&node.services, &mut Reporter::silent()).unwrap();
        node.services.writers.seal().unwrap();
        node.services.store.tombstones().save().unwrap();
        let letters = self.letters();
        drop(node);
        self.world.lock().crashed = true;
        self.stop();
        fs::remove_dir_all(Db::folder(&self.config.data_dir)).unwrap();
        // The data folder gets a new id, which the old backup would refuse.
        _ = fs::remove_dir_all(self.backup_folder());
        self.backup.written = None;
        self.model.has_lost_its_database = true;
        self.model.copy.clear();
        self.model.assignments.clear();
        self.model.zones.clear();
        for id in DEVICES {
            let device = self.model.device(id);
            device.held.surely.clear();
            device.release();
            device.held = Bounds::default();
            device.stored.remove(
                |fix| letters.get(id).is_some_and(|letters| letters.contains(fix)),
                false,
            );
            device.marker_from = None;
        }
        self.start(Role::Repair);
        self.repair(Role::Repair);
        for id in DEVICES {
            let standing = self.standing(id);
            let device = self.model.device(id);
            assert!(
                standing == Standing::Unknown || !device.was_removed,
                "a repair has registered {id} again"
            );
            device.standing = standing;
            device.standing_in_doubt = false;
        }
    }
}
