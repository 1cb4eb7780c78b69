//! The base map: tiles from a local PMTiles file, an address for the browser to use, or nothing.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use pmtiles::{AsyncBackend, AsyncPmTilesReader, BackendResponse, PmtResult, TileCoord, TileType};
use serde::Serialize;
use utoipa::ToSchema;

use super::access::MapReader;
use super::error::{ApiError, Reply};
use crate::config::Config;

const MAX_READ_BYTES: usize = 32 << 20;

/// Plain reads, where a memory map would crash the server if the file were overwritten in place.
struct TileFile(Arc<File>);

impl AsyncBackend for TileFile {
    async fn read(&self, offset: u64, length: usize) -> PmtResult<BackendResponse> {
        let file = self.0.clone();
        let read = tokio::task::spawn_blocking(move || {
            let mut bytes = vec![0; length.min(MAX_READ_BYTES)];
            file.read_at(&mut bytes, offset)
                .map(|len| bytes.truncate(len))
                .map(|()| bytes)
        });
        Ok(BackendResponse::new(
            read.await.map_err(std::io::Error::other)??.into(),
        ))
    }
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub(super) struct MapDescription {
    /// `none`, `raster` or `vector`.
    kind: &'static str,
    /// An address with `{z}`, `{x}` and `{y}`.
    tiles: String,
    min_zoom: u8,
    max_zoom: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds: Option<[f64; 4]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attribution: Option<String>,
    /// The layers of vector tiles.
    layers: Vec<String>,
}

pub(crate) struct BaseMap {
    description: MapDescription,
    reader: Option<AsyncPmTilesReader<TileFile>>,
}

impl BaseMap {
    pub(crate) fn none() -> Self {
        Self {
            description: MapDescription {
                kind: "none",
                ..MapDescription::default()
            },
            reader: None,
        }
    }

    pub(crate) async fn open(config: &Config) -> Result<Self> {
        let mut map = match (config.map.address(), config.map.file()) {
            (Some(address), _) => Self::remote(address)?,
            (None, Some(file)) => Self::local(file)
                .await
                .with_context(|| format!("map.tiles, {}, cannot be read", file.display()))?,
            (None, None) => Self::none(),
        };
        if !config.map.attribution.is_empty() {
            map.description.attribution = Some(config.map.attribution.clone());
        }
        Ok(map)
    }

    fn remote(address: &str) -> Result<Self> {
        ensure!(
            ["{z}", "{x}", "{y}"]
                .iter()
                .all(|part| address.contains(part)),
            "the address in map.tiles needs {{z}}, {{x}} and {{y}}"
        );
        let is_vector = [".pbf", ".mvt"]
            .iter()
            .any(|ending| address.contains(ending));
        let (kind, max_zoom) = if is_vector {
            ("vector", 14)
        } else {
            ("raster", 19)
        };
        let map = Self {
            description: MapDescription {
                kind,
                tiles: address.to_owned(),
                max_zoom,
                ..MapDescription::default()
            },
            reader: None,
        };
        let is_plain = |origin: &str| {
            origin
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-_:/[]".contains(&byte))
        };
        ensure!(
            map.origin().is_some_and(is_plain),
            "the host in map.tiles is not a plain name or address"
        );
        Ok(map)
    }

    async fn local(file: &std::path::Path) -> Result<Self> {
        let file = File::open(file)?;
        let version = version_of(&file)?;
        let reader = AsyncPmTilesReader::try_from_source(TileFile(file.into())).await?;
        let header = reader.get_header();
        let metadata = serde_json::from_str::<serde_json::Value>(&reader.get_metadata().await?)?;
        let kind = match header.tile_type {
            TileType::Mvt => "vector",
            TileType::Png | TileType::Jpeg | TileType::Webp | TileType::Avif => "raster",
            _ => bail!("its kind of tile is not supported"),
        };
        let layers = metadata["vector_layers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|layer| Some(layer["id"].as_str()?.to_owned()));
        let description = MapDescription {
            kind,
            tiles: format!("/api/v1/map/tiles/{{z}}/{{x}}/{{y}}?v={version}"),
            min_zoom: header.min_zoom,
            max_zoom: header.max_zoom,
            bounds: Some([
                header.min_longitude,
                header.min_latitude,
                header.max_longitude,
                header.max_latitude,
            ]),
            attribution: metadata["attribution"].as_str().map(str::to_owned),
            layers: layers.collect(),
        };
        Ok(Self {
            description,
            reader: Some(reader),
        })
    }

    /// The scheme and host of tiles that come from elsewhere.
    pub(super) fn origin(&self) -> Option<&str> {
        let address = &self.description.tiles;
        let host_start = address.find("://")? + 3;
        Some(&address[..host_start + address[host_start..].find(['/', '?'])?])
    }
}

/// Part of each tile's address, so that no browser takes one file's tiles for another's.
fn version_of(file: &File) -> std::io::Result<String> {
    let stat = file.metadata()?;
    let identity = [
        stat.ino(),
        stat.size(),
        stat.mtime() as u64,
        stat.mtime_nsec() as u64,
    ];
    let checksum = crc32fast::hash(identity.map(u64::to_le_bytes).as_flattened());
    Ok(format!("{checksum:08x}"))
}

/// Where the base map comes from.
#[utoipa::path(
    get,
    path = "/api/v1/map",
    responses((status = 200, description = "The base map", body = MapDescription)),
)]
pub(super) async fn map_description(
    _: MapReader,
    map: Extension<Arc<BaseMap>>,
) -> Json<MapDescription> {
    Json(map.description.clone())
}

/// A tile of the local file, or 204 where it has none.
#[utoipa::path(
    get,
    path = "/api/v1/map/tiles/{z}/{x}/{y}",
    params(("z" = u8, Path), ("x" = u32, Path), ("y" = u32, Path)),
    responses((status = 200, description = "The tile"), (status = 204, description = "No tile")),
)]
pub(super) async fn map_tile(
    _: MapReader,
    map: Extension<Arc<BaseMap>>,
    place: Result<Path<(u8, u32, u32)>, PathRejection>,
    RawQuery(query): RawQuery,
) -> Reply {
    let Path((z, x, y)) = place?;
    let reader = map
        .reader
        .as_ref()
        .ok_or_else(|| ApiError::not_found("map.tiles names no file"))?;
    let coordinate =
        TileCoord::new(z, x, y).map_err(|error| ApiError::bad_parameter("path", error))?;
    let tile = reader.get_tile(coordinate).await.map_err(|error| {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "map_unreadable", error)
    })?;
    let Some(tile) = tile else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let own_query = map.description.tiles.split_once('?').map(|(_, own)| own);
    let caching = match query.as_deref() == own_query {
        true => "private, max-age=3600",
        false => "no-store",
    };
    let described = [
        (
            header::CONTENT_TYPE,
            reader.get_header().tile_type.content_type(),
        ),
        (header::CACHE_CONTROL, caching),
    ];
    let encoding = reader
        .get_header()
        .tile_compression
        .content_encoding()
        .map(|encoding| [(header::CONTENT_ENCODING, encoding)]);
    Ok((described, encoding, tile).into_response())
}
