"""Clicks through the page that opview writes, in Chromium and in Firefox."""
