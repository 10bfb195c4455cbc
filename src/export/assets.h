/* The files of web/, as NUL-terminated UTF-8. scripts/embed defines these at build time. */
#pragma once

extern const unsigned char asset_page_guard[], asset_page_body[], asset_page_style[],
    asset_page_script[];
extern const unsigned char asset_svg_script[];
