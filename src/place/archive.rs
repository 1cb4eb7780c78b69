//! Decoded tiles from a PMTiles file, for threads that may block.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use futures_util::FutureExt;
use moka::sync::Cache;
use pmtiles::{
    AsyncBackend, AsyncPmTilesReader, BackendResponse, Compression, PmtResult, TileCoord, TileType,
};

use super::tile::Tile;

const MAX_TILE_BYTES: usize = 8 << 20;
const CACHE_BYTES: u64 = 32 << 20;
const NEVER_WAITS: &str = "a blocking read is ready at once";

struct BlockingFile(File);

impl AsyncBackend for BlockingFile {
    async fn read(&self, offset: u64, length: usize) -> PmtResult<BackendResponse> {
        let mut bytes = vec![0; length.min(MAX_TILE_BYTES)];
        let len = self.0.read_at(&mut bytes, offset)?;
        bytes.truncate(len);
        Ok(BackendResponse::new(bytes.into()))
    }
}

pub(super) struct Archive {
    reader: AsyncPmTilesReader<BlockingFile>,
    tiles: Cache<(u8, u32, u32), Option<Arc<Tile>>>,
}

impl Archive {
    /// None if its tiles are pictures.
    pub(super) fn open(file: &Path) -> Result<Option<Self>> {
        let opening = AsyncPmTilesReader::try_from_source(BlockingFile(File::open(file)?));
        let reader = opening.now_or_never().context(NEVER_WAITS)??;
        let weigh =
            |_: &_, tile: &Option<Arc<Tile>>| 256 + tile.as_ref().map_or(0, |tile| tile.bytes());
        let tiles = Cache::builder()
            .max_capacity(CACHE_BYTES)
            .weigher(weigh)
            .build();
        let is_vector = reader.get_header().tile_type == TileType::Mvt;
        Ok(is_vector.then_some(Self { reader, tiles }))
    }

    pub(super) fn nearest_zoom(&self, wanted: u8) -> u8 {
        let header = self.reader.get_header();
        wanted.max(header.min_zoom).min(header.max_zoom)
    }

    pub(super) fn covers(&self, lat: f64, lon: f64) -> bool {
        let header = self.reader.get_header();
        (header.min_latitude..=header.max_latitude).contains(&lat)
            && (header.min_longitude..=header.max_longitude).contains(&lon)
    }

    /// One that cannot be read counts as missing.
    pub(super) fn tile(&self, zoom: u8, x: u32, y: u32) -> Option<Arc<Tile>> {
        self.tiles.get_with((zoom, x, y), || {
            let coordinate = TileCoord::new(zoom, x, y).ok()?;
            let cannot = |error: &anyhow::Error| {
                tracing::warn!("the map's tile {zoom}/{x}/{y} names no places: {error:#}");
            };
            self.read(coordinate)
                .inspect_err(cannot)
                .ok()?
                .map(Arc::new)
        })
    }

    fn read(&self, coordinate: TileCoord) -> Result<Option<Tile>> {
        let Some(stored) = self
            .reader
            .get_tile(coordinate)
            .now_or_never()
            .context(NEVER_WAITS)??
        else {
            return Ok(None);
        };
        let unpacked: Box<dyn Read> = match self.reader.get_header().tile_compression {
            Compression::None => Box::new(&stored[..]),
            Compression::Gzip => Box::new(GzDecoder::new(&stored[..])),
            other => bail!("its compression is {other:?}, not gzip"),
        };
        let mut bytes = Vec::new();
        unpacked
            .take(MAX_TILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() <= MAX_TILE_BYTES,
            "it is over {MAX_TILE_BYTES} bytes"
        );
        Tile::decode(bytes).map(Some)
    }
}
