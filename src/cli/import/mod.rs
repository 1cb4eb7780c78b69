//! Files are read here, on a thread of their own, and go to the node a parcel at a time.

mod lake;
mod parquet;
mod summary;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;
use clap::ValueEnum;
use flate2::bufread::MultiGzDecoder;
use hyper::Method;
use tokio::sync::mpsc;

use super::connection::Connection;
use super::terminal::Progress;
use super::{Context, Explained, Usage};
use crate::client::{self, Refused};
use crate::db::record;
use crate::fix::{LaneId, Millis, Parcel, Receipt, Source, SpeedUnit, check_device_id};
use crate::format::csv::Field;
use crate::format::{self, DateOrder, InputFormat, Notes, ReadOptions};
use crate::ops::import::{BeginImport, ParcelOutcome};
use crate::ops::lanes::Drain;
use crate::os::threads::{self, Priority};
use crate::store::columns;
use lake::LakeImport;
use summary::Summary;

/// About what the CSV reader makes at a time, so that it need not wait for them to be sent.
const PARCELS_AHEAD: usize = 8;
/// A full lane drains by itself. Any other lack of room needs a person.
const NO_ROOM_PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub(super) struct Import {
    /// `-` is standard input, and a folder is a lake
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Whose fixes they all are, whatever the file says
    #[arg(long, value_name = "ID", value_parser = |id: &str| check_device_id(id).map(|()| id.to_owned()))]
    device: Option<String>,
    /// The zone of times that have none, such as UTC or Europe/Istanbul
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = |name: &str| crate::fix::time::zone(name).map(|_| name.to_owned()))]
    time_zone: Option<String>,
    /// The unit of a speed that names none
    #[arg(long)]
    speed_unit: Option<SpeedUnit>,
    /// How to read dates such as 01/02/2026
    #[arg(long)]
    date_order: Option<DateOrder>,
    /// Which CSV column holds a field, such as lat=Y; may be repeated
    #[arg(long = "column", value_name = "FIELD=NAME", value_parser = column)]
    columns: Vec<(Field, String)>,
    /// The UTC day on which an NMEA log without dates begins
    #[arg(long)]
    date: Option<jiff::civil::Date>,
    /// [default: by the file's name or content]
    #[arg(long)]
    format: Option<InputFormat>,
    /// Store nothing; show the columns as they were recognised, and the first fixes
    #[arg(long)]
    dry_run: bool,
}

fn column(text: &str) -> Result<(Field, String), String> {
    let pair = text
        .split_once('=')
        .and_then(|(field, name)| Some((Field::from_str(field, true).ok()?, name.to_owned())));
    pair.ok_or_else(|| {
        format!(
            "write FIELD=NAME, where FIELD is one of {}",
            crate::format::names_of::<Field>()
        )
    })
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(out)
            .inspect(|amount| _ = self.1.fetch_add(*amount as u64, Ordering::Relaxed))
    }
}

fn read_file(
    path: &Path,
    options: &ReadOptions,
    bytes_read: Arc<AtomicU64>,
    parcels: &mpsc::Sender<Parcel>,
) -> Result<Notes> {
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut file = BufReader::with_capacity(64 << 10, Counted(file, bytes_read));
    let is_gzipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let mut input: Box<dyn BufRead> = if is_gzipped {
        Box::new(BufReader::new(MultiGzDecoder::new(file)))
    } else {
        Box::new(file)
    };
    let options = ReadOptions {
        format: options.format.or_else(|| InputFormat::of_path(path)),
        ..options.clone()
    };
    let mut deliver = |parcel| parcels.blocking_send(parcel).map_err(io::Error::other);
    let is_parquet = match options.format {
        Some(format) => format == InputFormat::Parquet,
        None => input.fill_buf()?.starts_with(columns::MAGIC),
    };
    if !is_parquet {
        return Ok(format::read(input, &options, Source::IMPORT, &mut deliver)?);
    }
    let file = match path.is_file() && !is_gzipped {
        true => File::open(path)?,
        false => parquet::spool(input)?,
    };
    parquet::read(file, options.device.as_deref(), deliver)?;
    Ok(Notes::default())
}

impl Import {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let Self {
            files,
            device,
            time_zone,
            speed_unit,
            date_order,
            columns,
            date,
            format,
            dry_run,
        } = self;
        let options = ReadOptions {
            format,
            device,
            time_zone,
            speed_unit,
            date_order,
            columns,
            date,
        };
        let size = |path: &PathBuf| {
            if path == Path::new("-") {
                Ok(0)
            } else {
                path.metadata()
                    .map(|file| file.len())
                    .with_context(|| format!("cannot read {}", path.display()))
            }
        };
        ensure!(
            options.device.is_none() || !files.iter().any(|path| path.is_dir()),
            Usage("a lake names its own devices, so it takes no --device".to_owned())
        );
        let total_bytes = files.iter().map(size).sum::<Result<u64>>()?;
        let bytes_read = Arc::new(AtomicU64::new(0));
        let mut connection = if dry_run {
            None
        } else {
            Some(context.connect_creating().await?)
        };
        let mut summary = Summary::new(dry_run);
        let mut clock_trusted = true;
        if let Some(connection) = &mut connection {
            let files = files
                .iter()
                .map(|file| file.display().to_string())
                .collect();
            let outlook = connection.client.perform(BeginImport { files }).await?;
            summary.expiring_before = outlook.expiring_before;
            clock_trusted = outlook.clock_trusted;
        }
        // A dry run does not ask.
        let server_may_be_running = connection
            .as_ref()
            .is_none_or(|connection| connection.has_server);
        let bar = Progress::new();
        for path in files {
            if path.is_dir() {
                let lake = LakeImport {
                    path: &path,
                    connection: connection.as_mut(),
                    summary: &mut summary,
                    bar: &bar,
                    receipt: Receipt {
                        at: Millis::now(),
                        clock_trusted,
                    },
                };
                lake.run().await?;
                continue;
            }
            let (sender, mut parcels) = mpsc::channel(PARCELS_AHEAD);
            let file = path.clone();
            let options = options.clone();
            let counter = bytes_read.clone();
            let reader = threads::spawn("read", move || {
                // It takes several cores, which the server needs for live fixes.
                if server_may_be_running {
                    threads::lower(Priority::Backfill);
                }
                read_file(&file, &options, counter, &sender)
            });
            while let Some(parcel) = parcels.recv().await {
                bar.show("importing", bytes_read.load(Ordering::Relaxed), total_bytes);
                let answer = match &mut connection {
                    Some(connection) => {
                        send(connection, &parcel, &bar).await.with_context(|| {
                            format!(
                                "stopped after {} fixes; importing again is safe",
                                summary.stored
                            )
                        })?
                    }
                    None => ParcelOutcome::default(),
                };
                summary.add(
                    &path,
                    &parcel,
                    Receipt {
                        at: Millis::now(),
                        clock_trusted,
                    },
                    &answer,
                );
            }
            summary.finish_file(&path, reader.join().expect("the reader does not panic"));
        }
        if let Some(connection) = &mut connection {
            if connection.client.status().await?.lanes.backfill.paused {
                bar.remark("The fixes are safe, but the backfill lane is paused: waiting for `trackyard lanes resume backfill`.");
            }
            drop(bar);
            connection
                .perform(
                    "writing",
                    Drain {
                        lane: Some(LaneId::Backfill),
                    },
                )
                .await?;
        }
        summary.report(context)?;
        ensure!(summary.succeeded(), Explained);
        Ok(())
    }
}

async fn send(
    connection: &mut Connection,
    parcel: &Parcel,
    bar: &Progress,
) -> Result<ParcelOutcome> {
    let body = Bytes::from(record::positional_uncompressed(parcel));
    let answer = send_patiently(connection, "/admin/import", body, bar).await?;
    Ok(serde_json::from_slice(&answer)?)
}

/// Waits and tries again while the server has no room.
async fn send_patiently(
    connection: &mut Connection,
    target: &str,
    body: Bytes,
    bar: &Progress,
) -> Result<Bytes> {
    let mut waiting_since = None;
    loop {
        let error = match connection
            .client
            .send(Method::POST, target, body.clone())
            .await
        {
            Ok(response) => return client::whole(response).await,
            Err(error) => error,
        };
        let Some(refused) = error
            .downcast_ref::<Refused>()
            .filter(|refused| refused.status == 503)
        else {
            return Err(error);
        };
        let since = waiting_since.get_or_insert_with(|| {
            bar.remark(format!("Waiting, because {refused}."));
            Instant::now()
        });
        if refused.code != "lane_full" && since.elapsed() > NO_ROOM_PATIENCE {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
