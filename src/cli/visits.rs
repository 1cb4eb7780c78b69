use anyhow::Result;

use super::Context;
use super::search::Search;
use crate::web::searches::AreaParams;

#[derive(clap::Args)]
pub(super) struct Visits {
    #[command(flatten)]
    area: AreaParams,
    #[command(flatten)]
    search: Search,
}

impl Visits {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let AreaParams { zone, near, radius } = self.area;
        let area = [("zone", zone), ("near", near), ("radius", radius)];
        self.search.fetch(context, "/api/v1/visits", &area).await
    }
}
