// Comes first in the file, so that it runs however little of the rest is there.

addEventListener("DOMContentLoaded", () => {
  if (document.documentElement.dataset.started) return;
  document.body.textContent =
    "This profile cannot be shown. If the file was cut short, copy it again; " +
    "otherwise use a newer browser.";
});
