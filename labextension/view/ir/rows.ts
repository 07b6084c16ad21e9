import { diffArrays } from "diff";
import { withoutMetadata } from "../parts/tokens";
import { holds } from "../report/detail";
import type { Report } from "../report/report";
import type { Listing } from "../report/schema";
import type { Note, Stage } from "../report/stage";

export interface IrRow {
  kind: "code" | "heading" | "added" | "removed";
  text: string;
  /** The row in the stage, or -1 for a heading or a removed line. */
  row: number;
  note?: Note;
}

export interface Filter {
  showNoise: boolean;
  sliceOnly: boolean;
  /** Rows that are shown whatever else is hidden. */
  kept: Set<number>;
}

export const LABEL = /^("[^"]*"|[-\w$.]+):/;
export const INDENTED = /^\s+\S/;
const BOOKKEEPING =
  /^(!|attributes #|source_filename|; (Function Attrs|ModuleID)|\s+#dbg_|\s.*@llvm\.(dbg|lifetime)\.)/;
const DIFF_MILLISECONDS = 1500;

export function isNoise(stage: Stage, row: number): boolean {
  if (!LABEL.test(stage.lines[row])) return !!stage.notes.get(row)?.noise || BOOKKEEPING.test(stage.lines[row]);
  // A block's label goes with its instructions.
  let next = row + 1;
  for (; INDENTED.test(stage.lines[next] ?? ""); next++) if (!isNoise(stage, next)) return false;
  return next > row + 1;
}

export function wholeModule(stage: Stage): Listing[] {
  return [{ function: "", start: 0, end: stage.lines.length, role: "" }];
}

/** A function's own listings, else those of the functions that it was inlined into. */
export function listingsOf(report: Report, stage: Stage, name: string | null): Listing[] {
  const own = stage.listings.filter((listing) => listing.function === name);
  const node = report.detail.functions.get(name ?? "");
  if (own.length || !node?.span) return own;
  return stage.listings.filter((listing) => {
    for (let row = listing.start; row < listing.end; row++) if (holds(node, stage.notes.get(row)?.span)) return true;
    return false;
  });
}

export function irRows(stage: Stage, listings: Listing[], filter: Filter): { rows: IrRow[]; hidden: number } {
  const rows: IrRow[] = [];
  let hidden = 0;
  for (const { start, end, role, function: name } of listings) {
    if (role) rows.push({ kind: "heading", text: `${name} · ${role}`, row: -1 });
    for (let row = start; row < end; row++) {
      const note = stage.notes.get(row);
      const isKept = filter.kept.has(row);
      const isHidden = !isKept && isNoise(stage, row);
      hidden += Number(isHidden);
      if ((isHidden && !filter.showNoise) || (filter.sliceOnly && !isKept && !note?.slice)) continue;
      const line = stage.lines[row];
      const text = filter.showNoise ? line : withoutMetadata(line).replace(/:\s+; preds = .*/, ":");
      if (text.trim() || (filter.showNoise && rows.at(-1)?.text)) rows.push({ kind: "code", text, row, note });
    }
  }
  return { rows, hidden };
}

/** Null if the two differ too much to be compared in good time. */
export function diffRows(before: IrRow[], after: IrRow[]): IrRow[] | null {
  // Attribute groups and metadata are renumbered by every pass.
  const keys = (rows: IrRow[]) => rows.map((row) => row.text.replace(/[#!]\d+/g, "").trim());
  const changes = diffArrays(keys(before), keys(after), { timeout: DIFF_MILLISECONDS });
  if (!changes) return null;
  let [old, fresh] = [0, 0];
  return changes.flatMap(({ added, removed, count }): IrRow[] => {
    if (!added) old += count;
    if (removed) {
      const gone = before.slice(old - count, old).filter((row) => row.kind === "code");
      return gone.map((row) => ({ kind: "removed", text: row.text, row: -1 }));
    }
    const rows = after.slice(fresh, (fresh += count));
    return rows.map((row) => (added && row.kind === "code" ? { ...row, kind: "added" } : row));
  });
}
