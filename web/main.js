// Starts the viewer.

import { App } from "./app.js";
import { ChartView } from "./chart_view.js";
import { CommandDialog } from "./command_dialog.js";
import { Controls } from "./controls.js";
import { DetailsView } from "./details_view.js";
import { byId, fill } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { HardwareView } from "./hardware_view.js";
import { HeatMapView } from "./heat_map_view.js";
import { listenToKeys } from "./keys.js";
import { readProfile } from "./profile.js";
import { SearchBox } from "./search_box.js";
import { SourceView } from "./source_view.js";
import { StatusView } from "./status_view.js";
import { SummaryView } from "./summary_view.js";
import { TimelineView } from "./timeline_view.js";
import { WaitsView } from "./waits_view.js";

async function start() {
  document.documentElement.dataset.started = "true"; // for guard.js
  const app = new App(await readProfile(byId("profile").textContent ?? ""));
  byId("profile").remove();
  byId("loading").remove();

  // The surroundings come first, as they change the size of the rest.
  const surroundings = [StatusView, Controls, SearchBox, CommandDialog, TimelineView];
  const tabs = [FlameView, FunctionsView, SourceView, ChartView, HeatMapView, WaitsView];
  const views = [...surroundings, ...tabs, HardwareView, SummaryView, DetailsView];
  app.views = views.map((View) => new View(app));
  listenToKeys(app);
  app.show(app.state);
  document.body.dataset.ready = "true";
  byId(app.state.view).focus();
}

start().catch((error) => {
  const remedy = "If the file was cut short, copy it again; otherwise use a newer browser.";
  fill(document.body, `This profile cannot be shown (${error}). ${remedy}`);
  throw error;
});
