import { place } from "../format";
import type { Location } from "../report/schema";
import { button } from "./dom";
import type { Context } from "./section";

/** Selects the line in the inspector, or runs `select`, and shows the line in its cell. */
export function placeLink(
  { inspection, host }: Context,
  location: Location,
  { select, text = place(location) }: { select?: () => void; text?: string } = {},
): HTMLElement {
  const follow = () => {
    if (select) select();
    else inspection.selectLine(location);
    host.editor?.reveal(location, false);
  };
  return button({ class: "ad-link ad-place", title: `${location.file}:${location.line}` }, follow, text);
}
