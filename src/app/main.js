import { startAddress } from "./core/address.js";
import { byId } from "./core/dom.js";
import { startClock } from "./core/time.js";
import { setUnits } from "./core/units.js";
import { startUrgentBanner } from "./events/banner.js";
import { startEvents } from "./events/events.js";
import { Fleet } from "./fleet/fleet.js";
import { startFleetList } from "./fleet/list.js";
import { startRegister } from "./fleet/register.js";
import { PositionStream } from "./fleet/stream.js";
import { startLogbook } from "./logbook/logbook.js";
import { startMap } from "./map/map.js";
import { startOperations } from "./operations/operations.js";
import { startPlacePanel } from "./places/panel.js";
import { ZoneList } from "./places/zone-list.js";
import { startReports } from "./reports/reports.js";
import { startBanners } from "./shell/banners.js";
import { startNavigation } from "./shell/navigation.js";
import { enter } from "./shell/sign-in.js";
import { reloadOnNewSettings, watchStatus } from "./shell/status.js";
import { startTheme } from "./shell/theme.js";
import { startVehiclePanel } from "./vehicle/panel.js";

startTheme();
const { firstStatus, baseMap } = await enter();
startClock(firstStatus.now, firstStatus.time_zone);
setUnits(firstStatus.units);
startAddress();
byId("app").hidden = false;

const fleet = new Fleet();
const stream = new PositionStream(fleet);
const { status, isStatusOld } = watchStatus(firstStatus, stream);
reloadOnNewSettings(status, baseMap, stream);

startNavigation(status);
startBanners(status, stream);
startUrgentBanner(fleet, stream);
startFleetList(fleet);
startRegister(fleet, stream);
const zones = new ZoneList();
const map = startMap(baseMap, fleet, stream, zones);
// Before the vehicle's panel, so that one Esc does not close both.
startPlacePanel(fleet, zones, map);
startVehiclePanel(fleet, status, map);
startEvents(fleet, zones);
startLogbook(fleet);
startReports(fleet);
startOperations(fleet, status, isStatusOld);
