/** The map's colours. Those of the states match base.css. */
export const PALETTES = {
  light: {
    water: "#c5dbec",
    land: "#f3f2ee",
    park: "#dde8d5",
    building: "#e5e2db",
    road: "#ffffff",
    roadEdge: "#dad7cf",
    highway: "#f7e5b8",
    rail: "#c6c5c1",
    border: "#bdb9b0",
    placeName: "#646b75",
    grid: "rgba(70, 90, 120, 0.14)",
    ink: "#18202b",
    halo: "#ffffff",
    accent: "#1d5fd1",
    cluster: "#3d5273",
    clusterCount: "#ffffff",
    states: {
      moving: "#0b8457",
      stopped: "#3565b0",
      catching_up: "#b86500",
      offline: "#717a87",
      held: "#8b4bbd",
    },
    speeds: ["#f2a93b", "#e8683c", "#c7336f", "#7f2aa3", "#33208f"],
  },
  dark: {
    water: "#0d1824",
    land: "#1c232d",
    park: "#1c2c29",
    building: "#252d39",
    road: "#37414f",
    roadEdge: "#1c232d",
    highway: "#55513f",
    rail: "#3b4350",
    border: "#465163",
    placeName: "#8f9bab",
    grid: "rgba(160, 180, 210, 0.12)",
    ink: "#e8edf4",
    halo: "#11161d",
    accent: "#79acff",
    cluster: "#3f5578",
    clusterCount: "#f2f6fc",
    states: {
      moving: "#3ecf95",
      stopped: "#7fabf0",
      catching_up: "#f5b04c",
      offline: "#8d97a6",
      held: "#c79af0",
    },
    speeds: ["#7f6cf0", "#c264dc", "#f76b95", "#ff9f57", "#ffe36e"],
  },
};

/** @typedef {typeof PALETTES.light} Palette */

export const FONT = "system-ui, sans-serif";
