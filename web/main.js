// Starts the viewer.

import { App } from "./app.js";
import { Controls } from "./controls.js";
import { DetailsView } from "./details_view.js";
import { byId, fill } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { readProfile } from "./profile.js";
import { SourceView } from "./source_view.js";
import { drawSummary } from "./summary_view.js";
import { TimelineView } from "./timeline_view.js";

async function start() {
  const app = new App(await readProfile(byId("profile").textContent ?? ""));
  byId("profile").remove();
  byId("loading").remove();

  // Those that change the size of the others come first.
  const views = [Controls, TimelineView, FlameView, FunctionsView, SourceView, DetailsView];
  app.views = views.map((View) => new View(app));
  drawSummary(app.profile);
  app.show(app.state);
  byId(app.state.view).focus();
  document.body.dataset.ready = "true";
}

start().catch((error) => {
  const remedy = "If the file was cut short, copy it again; otherwise use a newer browser.";
  fill(document.body, `This profile cannot be shown (${error}). ${remedy}`);
  throw error;
});
